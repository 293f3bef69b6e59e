// The recorded combinations of a widget's controls. A state lists, for each control, the place of
// its value among that control's recorded values.

import { runningSums } from "./recording.js";

const ASKED = 100; // the cost of missing a value that was asked for, beside 1 for moving another
const SHORTENED = 10; // that of shortening the very slider that is being moved

export class States {
  constructor(controls, { states, scenes, limits, limitsOf }) {
    this.controls = controls;
    this.all = runningSums(scenes).map((scene, number) => ({
      places: states.map((column) => column[number]),
      limits: limits[limitsOf[number]],
      scene,
    }));
    this.byPlaces = new Map(this.all.map((state) => [state.places.join(), state]));
    this.opening = this.all[0];
  }

  // Give the recorded state that has the `asked` places, and is otherwise most like `from`.
  // With it come the controls that had to move for want of a recording.
  nearest(from, asked) {
    const wanted = from.places.map((place, at) => asked.get(at) ?? place);
    const exact = this.byPlaces.get(wanted.join());
    if (exact) return { state: exact, moved: [] };

    // A slider that has lost its far end stops there, as it does in the notebook.
    const differs = (state, at) => {
      if (state.places[at] === wanted[at]) return false;
      const { name, values } = this.controls[at];
      return asked.has(at) || !(values[state.places[at]] === state.limits[name] && values[wanted[at]] > state.limits[name]);
    };
    const inUse = [...asked.keys()].map((at) => this.controls[at].name);
    let [best, least] = [from, Infinity];
    for (const state of this.all) {
      let cost = inUse.some((name) => state.limits[name] < from.limits[name]) ? SHORTENED : 0;
      for (let at = 0; at < wanted.length && cost < least; at++) {
        if (!differs(state, at)) continue;
        const distance = Math.abs(state.places[at] - wanted[at]) / this.controls[at].values.length;
        cost += (asked.has(at) ? ASKED : 1) * (1 + distance);
      }
      if (cost < least) [best, least] = [state, cost];
    }
    return { state: best, moved: this.controls.filter((_, at) => differs(best, at)) };
  }
}

// Give the place of the recorded value nearest to a number. Whole numbers round down, because
// a drag gives each of them the stretch up to the next.
export function placeNear({ values }, number) {
  const aim = values.every(Number.isInteger) ? Math.floor(number) : number;
  const distances = values.map((value) => Math.abs(value - aim));
  return distances.indexOf(Math.min(...distances));
}
