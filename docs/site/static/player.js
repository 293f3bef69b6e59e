// A widget with no kernel: plain controls choose a recorded scene, and screen.js paints it.

import { Recording } from "./recording.js";
import screen from "./screen.js";
import { placeNear, States } from "./states.js";

const NOT_RECORDED = "That choice was not recorded. It needs the notebook and a kernel.";
const names = (controls) => new Intl.ListFormat("en").format(controls.map(({ label }) => `“${label}”`));

export class Player {
  // `first` gives controls other opening values, as an address spells them.
  constructor(figure, first = new URLSearchParams()) {
    this.figure = figure;
    this.first = first;
    this.controls = JSON.parse(figure.dataset.controls);
    this.inputs = this.controls.map(({ name }) => figure.querySelector(`[name="${name}"]`));
    this.listeners = {};
    figure.classList.toggle("widget-elsewhere", this.controls.some(({ name }) => first.has(name)));
    this.inputs.forEach((input, at) => input.addEventListener("input", () => this.onInput(at)));
    this.part("enlarge").addEventListener("click", ({ target }) => {
      target.ariaPressed = String(figure.classList.toggle("widget-large"));
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.offerToEnlarge())).observe(this.part("screen"));
    this.part("screen").addEventListener("keydown", () => (this.byKey = true), true);
    this.part("screen").addEventListener("pointerdown", () => (this.byKey = false), true);
  }

  part(name) {
    return this.figure.querySelector(`.widget-${name}`);
  }

  load() {
    this.recording ??= new Recording(this.figure.dataset.scenes, () => this.onProgress());
  }

  onProgress() {
    if (!this.states && this.recording.header) {
      this.states = new States(this.controls, this.recording.header);
      this.open();
    }
    if (this.state && !this.scene) this.paint();
    if (this.recording.failure) this.say("The recorded pictures did not all arrive. Reload the page to try again.");
  }

  open() {
    const [asked, unknown] = [new Map(), []];
    this.controls.forEach((control, at) => {
      const text = this.first.get(control.name);
      if (text === null) return;
      const place = control.values.findIndex((value) => String(value) === text || (text && value === Number(text)));
      if (place >= 0) return void asked.set(at, place);
      unknown.push(control);
      if (control.kind === "slider" && Number.isFinite(Number(text))) asked.set(at, placeNear(control, Number(text)));
    });
    const { state } = this.states.nearest(this.states.opening, asked);
    const missed = this.controls.filter(
      (control, at) => unknown.includes(control) || (asked.has(at) && state.places[at] !== asked.get(at)),
    );
    this.show(state, missed);
    if (missed.length) this.say(`This is not the picture that the address asks for: ${names(missed)} had to differ.`);
  }

  onInput(at) {
    const input = this.inputs[at];
    const place = input.type === "checkbox" ? this.controls[at].values.indexOf(input.checked) : Number(input.value);
    const asked = new Map([[at, place]]);
    for (const [name, value] of Object.entries(this.controls[at].follows[place] ?? {})) {
      const other = this.controls.findIndex((control) => control.name === name);
      asked.set(other, this.controls[other].values.indexOf(value));
    }
    this.go(this.nearest(asked));
  }

  // While one control is in use, the others are held to where they stood before it. So those that
  // had to move stay marked, and come back when they can.
  nearest(asked) {
    const inUse = [...asked.keys()].join();
    if (inUse !== this.inUse) Object.assign(this, { inUse, before: this.state });
    const found = this.states.nearest(this.before, asked);
    if (!found.moved.length) this.before = found.state;
    return found;
  }

  // A click, a key or a drag in the picture gives some controls new values.
  onPick(values) {
    const asked = new Map();
    for (const [name, value] of Object.entries(values)) {
      const at = this.controls.findIndex((control) => control.name === name);
      const control = this.controls[at];
      asked.set(at, control.kind === "slider" ? this.sliderPlace(at, value) : control.values.indexOf(value));
    }
    const found = this.nearest(asked);
    if ([...asked.values()].includes(-1) || found.moved.some(({ kind }) => kind === "text")) this.say(NOT_RECORDED);
    else this.go(found);
  }

  sliderPlace(at, number) {
    const [control, now] = [this.controls[at], this.state.places[at]];
    const place = placeNear(control, number);
    if (!this.byKey || place !== now) return place;
    // An arrow key's nudge may be shorter than a recorded step.
    return Math.min(Math.max(now + Math.sign(number - control.values[now]), 0), control.values.length - 1);
  }

  go({ state, moved }) {
    this.show(state, moved);
    this.say(moved.length ? `${names(moved)} moved too, to the nearest picture that was recorded.` : "");
    this.figure.dispatchEvent(new Event("moved"));
  }

  show(state, moved) {
    const changed = state !== this.state;
    this.state = state;
    this.controls.forEach((control, at) => {
      const [input, place] = [this.inputs[at], state.places[at]];
      input.closest("label").classList.toggle("widget-moved", moved.includes(control));
      if (control.kind === "tick") return void (input.checked = control.values[place]);
      if (control.kind === "slider") {
        input.max = control.values.findLastIndex((value) => !(value > state.limits[control.name]));
        const readout = input.nextElementSibling;
        if (readout.textContent !== control.texts[place]) readout.textContent = control.texts[place];
        input.ariaValueText = control.texts[place];
      }
      input.value = place;
    });
    const link = this.part("link");
    if (link) link.search = this.address();
    if (changed) this.paint();
  }

  paint() {
    // Until its scene has arrived, a state hides the picture of any other.
    this.figure.classList.toggle("widget-elsewhere", this.state !== this.states.opening);
    this.scene = this.recording.scene(this.state.scene);
    this.figure.ariaBusy = String(!this.scene);
    if (!this.scene) return;
    if (this.listeners["change:scene"]) return this.listeners["change:scene"]();
    const model = {
      get: () => this.scene,
      on: (event, listener) => (this.listeners[event] = listener),
      send: (values) => {
        this.onPick(values);
        this.listeners["msg:custom"]();
      },
    };
    this.part("screen").replaceChildren();
    screen.render({ model, el: this.part("screen") });
    this.part("controls").disabled = false;
    this.figure.classList.add("widget-live");
  }

  // In a narrow window a picture first shows whole, however small.
  offerToEnlarge() {
    const widest = Math.max(...(this.scene ?? []).map(({ width }) => width ?? 0));
    this.part("enlarge").hidden = !(this.part("screen").offsetWidth < 0.8 * widest);
  }

  address() {
    return new URLSearchParams(this.controls.map(({ name, values }, at) => [name, values[this.state.places[at]]]));
  }

  say(text) {
    if (this.part("notice").textContent !== text) this.part("notice").textContent = text;
  }
}
