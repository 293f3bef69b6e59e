"""Continue a text with a language model, or have it answer."""

from argparse import ArgumentParser, Namespace

from annotated.cli.options import add_device, refuse, write


def add_options(command: ArgumentParser) -> None:
    command.add_argument("prompt", help="the text to continue; it may be empty")
    command.add_argument(
        "--model",
        default="shakespeare",
        help="a folder, an adapter, or a model on the hub (default: shakespeare)",
    )
    command.add_argument("--chat", action="store_true", help="answer the prompt, and stop there")
    command.add_argument("--system", help="a system message, with --chat")
    command.add_argument("--int8", action="store_true", help="faster on a CPU, and less exact")
    command.add_argument("--max-tokens", type=int, default=200, help="(default: 200)")
    command.add_argument(
        "--temperature", type=float, help="0 is greedy (default: 1, or 0 with --chat)"
    )
    command.add_argument("--top-k", type=int, help="draw among so many likeliest tokens")
    command.add_argument("--top-p", type=float, help="nucleus sampling")
    command.add_argument("--seed", type=int, help="to get the same text again")
    add_device(command)


def run(args: Namespace) -> None:
    prompt, temperature = args.prompt, args.temperature
    if not args.chat:
        refuse(args, ["system"], "needs --chat")
    elif args.system is not None:
        prompt = [{"role": "system", "content": args.system}, {"role": "user", "content": prompt}]
    if temperature is None:
        temperature = 0.0 if args.chat else 1.0
    from annotated.language import LanguageModel

    options = {name: getattr(args, name) for name in ("seed", "top_k", "top_p", "chat")}
    lm = LanguageModel.load(args.model, args.device)
    if args.int8:
        lm = lm.with_int8()
    for text in lm.stream(prompt, args.max_tokens, temperature, **options):
        write(text)
    write("\n")
