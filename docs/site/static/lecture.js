// A widget on a page of its own: the address follows the controls, and the picture fills the window.

import { Player } from "./player.js";

const SMALLEST = 0.7; // below this scale a tall picture scrolls
const NARROWEST = 480;
const ROOMS = [840, 1120]; // in the wider one, more panels stand side by side

const figure = document.querySelector(".widget");
const asked = new URLSearchParams(location.search);
const player = new Player(figure, asked);
player.load();

let waiting;
figure.addEventListener("moved", () => {
  clearTimeout(waiting); // browsers limit how often the address may change
  waiting = setTimeout(() => {
    const address = player.address();
    if (asked.has("theme")) address.set("theme", asked.get("theme"));
    history.replaceState(null, "", `?${address}`);
  }, 150);
});

const [stage, screen] = [player.part("stage"), player.part("screen")];
let [scale, room] = [Infinity, null];

// Give the scale at which the picture fills the stage. Its notes wrap at the panels' right edge.
function fitting() {
  const panels = [...screen.querySelectorAll(".annotated-scroller, img")];
  const drawn = Math.max(NARROWEST, ...panels.map((panel) => panel.offsetLeft + panel.offsetWidth));
  screen.style.setProperty("--spare", `${Math.max(screen.offsetWidth - drawn, 0)}px`);
  return 0.99 * Math.min(stage.clientWidth / drawn, stage.clientHeight / screen.offsetHeight);
}

function fit() {
  if (!room && screen.querySelector(".annotated-page")) {
    const fittingIn = (width) => (screen.style.setProperty("--room", `${width}px`), fitting());
    room = fittingIn(ROOMS[1]) > 1.05 * fittingIn(ROOMS[0]) ? ROOMS[1] : ROOMS[0];
    scale = fittingIn(room);
  }
  // It never grows under a slider, which would make the picture jump.
  scale = Math.max(Math.min(scale, fitting()), SMALLEST);
  screen.style.setProperty("--scale", scale);
}

function fitAnew() {
  [scale, room] = [Infinity, null];
  fit();
}
new ResizeObserver(() => requestAnimationFrame(fit)).observe(screen);
addEventListener("resize", fitAnew);
figure.addEventListener("change", (event) => event.target.matches("select") && fitAnew());

const button = document.querySelector(".fill-screen");
button.hidden = !document.fullscreenEnabled;
button.addEventListener("click", () =>
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen(),
);
