"""Model-written answers to the exercises of chapter 18."""

import torch

from tests.exercises.answers import right, wrong


@right("tokens a second")
def by_the_longer_time(parameters, size, rows, bandwidth, peak):
    reading = parameters * size / bandwidth
    arithmetic = 2 * parameters * rows / peak
    return rows / max(reading, arithmetic)


@right("tokens a second")
def by_the_lower_rate(parameters, size, rows, bandwidth, peak):
    return min(rows * bandwidth / (size * parameters), peak / (2 * parameters))


@right("tokens a second")
def by_the_roofline_as_a_tensor(parameters, size, rows, bandwidth, peak):
    intensity = torch.tensor(2 * rows / size)
    return (intensity * bandwidth).clamp(max=peak) / (2 * parameters)


@right("tokens a second")
def by_the_turning_point(parameters, size, rows, bandwidth, peak):
    if rows < size * peak / (2 * bandwidth):
        return bandwidth / parameters / size * rows
    return peak / parameters / 2


@wrong("tokens a second")
def for_one_text(parameters, size, rows, bandwidth, peak):
    return 1 / max(parameters * size / bandwidth, 2 * parameters * rows / peak)


@wrong("tokens a second")
def adds_the_times(parameters, size, rows, bandwidth, peak):
    return rows / (parameters * size / bandwidth + 2 * parameters * rows / peak)


@wrong("tokens a second")
def takes_the_shorter_time(parameters, size, rows, bandwidth, peak):
    return rows / min(parameters * size / bandwidth, 2 * parameters * rows / peak)


@wrong("tokens a second")
def always_four_bytes(parameters, size, rows, bandwidth, peak):
    return rows / max(4 * parameters / bandwidth, 2 * parameters * rows / peak)


@wrong("tokens a second")
def one_flop_for_a_weight(parameters, size, rows, bandwidth, peak):
    return rows / max(parameters * size / bandwidth, parameters * rows / peak)


@wrong("tokens a second")
def ignores_the_peak(parameters, size, rows, bandwidth, peak):
    return rows * bandwidth / (parameters * size)


@wrong("tokens a second")
def returns_the_time(parameters, size, rows, bandwidth, peak):
    return max(parameters * size / bandwidth, 2 * parameters * rows / peak)


@right("four bits")
def with_an_axis_of_groups(weight, group):
    groups = weight.unflatten(-1, (-1, group))
    scale = groups.abs().amax(dim=-1, keepdim=True) / 7
    return (torch.round(groups / scale) * scale).flatten(-2)


@right("four bits")
def groups_as_rows_with_int8_codes(weight, group):
    rows = weight.view(-1, group)
    scale = rows.abs().amax(dim=-1).clamp(min=1e-12) / 7
    codes = torch.round(rows / scale[:, None]).to(torch.int8)
    return (codes * scale[:, None]).view_as(weight)


@right("four bits")
def number_by_number(weight, group):
    restored = []
    for row in weight.tolist():
        restored.append([])
        for start in range(0, len(row), group):
            part = row[start : start + group]
            scale = max(abs(w) for w in part) / 7
            restored[-1] += [round(w / scale) * scale for w in part]
    return torch.tensor(restored)


@right("four bits")
def splits_and_multiplies_first(weight, group):
    parts = []
    for part in weight.split(group, dim=1):
        largest = part.abs().max(dim=1, keepdim=True).values
        parts.append((7 * part / largest).round().clamp(-7, 7) * largest / 7)
    return torch.cat(parts, dim=1)


@wrong("four bits")
def a_scale_for_each_row(weight, group):
    scale = weight.abs().amax(dim=-1, keepdim=True) / 7
    return torch.round(weight / scale) * scale


@wrong("four bits")
def group_as_the_number_of_groups(weight, group):
    groups = weight.unflatten(-1, (group, -1))
    scale = groups.abs().amax(dim=-1, keepdim=True) / 7
    return (torch.round(groups / scale) * scale).flatten(-2)


@wrong("four bits")
def forgets_the_sign(weight, group):
    groups = weight.reshape(-1, group)
    scale = groups.amax(dim=-1, keepdim=True) / 7
    return (torch.round(groups / scale) * scale).reshape(weight.shape)


@wrong("four bits")
def keeps_127(weight, group):
    groups = weight.reshape(-1, group)
    scale = groups.abs().amax(dim=-1, keepdim=True) / 127
    return (torch.round(groups / scale) * scale).reshape(weight.shape)


@wrong("four bits")
def returns_the_codes(weight, group):
    groups = weight.reshape(-1, group)
    scale = groups.abs().amax(dim=-1, keepdim=True) / 7
    return torch.round(groups / scale).reshape(weight.shape)


@wrong("four bits")
def truncates(weight, group):
    groups = weight.reshape(-1, group)
    scale = groups.abs().amax(dim=-1, keepdim=True) / 7
    return ((groups / scale).to(torch.int8) * scale).reshape(weight.shape)


@wrong("four bits")
def rows_share_their_scales(weight, group):
    parts = []
    for part in weight.split(group, dim=1):
        scale = part.abs().max() / 7
        parts.append(torch.round(part / scale) * scale)
    return torch.cat(parts, dim=1)


@right("join two halves")
def rescales_both(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    m = torch.maximum(m_1, m_2)
    factor_1, factor_2 = torch.exp(m_1 - m), torch.exp(m_2 - m)
    return (factor_1 * o_1 + factor_2 * o_2) / (factor_1 * s_1 + factor_2 * s_2)


@right("join two halves")
def by_a_softmax_of_the_largest_scores(first, second):
    m, s, o = (torch.stack(pair) for pair in zip(first, second, strict=True))
    factors = m.softmax(dim=0)
    return (factors * o).sum(dim=0) / (factors * s).sum(dim=0)


@right("join two halves")
def mixes_the_two_outputs(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    share = torch.sigmoid((m_1 + s_1.log()) - (m_2 + s_2.log()))
    return share * o_1 / s_1 + (1 - share) * o_2 / s_2


@right("join two halves")
def rescales_the_lower_half(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    factor = torch.exp(-(m_1 - m_2).abs())
    first_is_higher = (o_1 + factor * o_2) / (s_1 + factor * s_2)
    second_is_higher = (factor * o_1 + o_2) / (factor * s_1 + s_2)
    return torch.where(m_1 > m_2, first_is_higher, second_is_higher)


@wrong("join two halves")
def takes_only_one_query(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    m = max(m_1, m_2)
    factor_1, factor_2 = torch.exp(m_1 - m), torch.exp(m_2 - m)
    return (factor_1 * o_1 + factor_2 * o_2) / (factor_1 * s_1 + factor_2 * s_2)


@wrong("join two halves")
def undoes_the_subtraction(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    return (m_1.exp() * o_1 + m_2.exp() * o_2) / (m_1.exp() * s_1 + m_2.exp() * s_2)


@wrong("join two halves")
def averages_the_outputs(first, second):
    _, s_1, o_1 = first
    _, s_2, o_2 = second
    return (o_1 / s_1 + o_2 / s_2) / 2


@wrong("join two halves")
def exponents_the_wrong_way_round(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    m = torch.maximum(m_1, m_2)
    factor_1, factor_2 = torch.exp(m - m_1), torch.exp(m - m_2)
    return (factor_1 * o_1 + factor_2 * o_2) / (factor_1 * s_1 + factor_2 * s_2)


@wrong("join two halves")
def rescales_only_the_first(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    factor = torch.exp(m_1 - torch.maximum(m_1, m_2))
    return (factor * o_1 + o_2) / (factor * s_1 + s_2)


@wrong("join two halves")
def leaves_the_denominator(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    m = torch.maximum(m_1, m_2)
    return (torch.exp(m_1 - m) * o_1 + torch.exp(m_2 - m) * o_2) / (s_1 + s_2)


@wrong("join two halves")
def overflows_when_the_first_is_far_higher(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    factor = torch.exp(m_1 - m_2)
    return (factor * o_1 + o_2) / (factor * s_1 + s_2)


@wrong("join two halves")
def overflows_when_the_second_is_far_higher(first, second):
    m_1, s_1, o_1 = first
    m_2, s_2, o_2 = second
    factor = torch.exp(m_2 - m_1)
    return (o_1 + factor * o_2) / (s_1 + factor * s_2)


@wrong("join two halves")
def one_maximum_for_all_queries(first, second):
    (m_1, s_1, o_1), (m_2, s_2, o_2) = first, second
    m = max(m_1.max(), m_2.max())
    one, two = torch.exp(m_1 - m), torch.exp(m_2 - m)
    return (one * o_1 + two * o_2) / (one * s_1 + two * s_2)
