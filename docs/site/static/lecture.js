// A widget on a page of its own: the address follows the controls, and the picture fills the window.

import { Player } from "./player.js";

const SMALLEST = 0.7; // below this scale a tall picture scrolls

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
let scale = Infinity;
function fit() {
  const fitting = Math.min(stage.clientWidth / screen.offsetWidth, stage.clientHeight / screen.offsetHeight);
  // It never grows under a slider, which would make the picture jump.
  scale = Math.max(Math.min(scale, fitting * 0.99), SMALLEST);
  screen.style.setProperty("--scale", scale);
}
function fitAnew() {
  scale = Infinity;
  fit();
}
new ResizeObserver(fit).observe(screen);
addEventListener("resize", fitAnew);
figure.addEventListener("change", (event) => event.target.matches("select") && fitAnew());

const button = document.querySelector(".fill-screen");
button.hidden = !document.fullscreenEnabled;
button.addEventListener("click", () =>
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen(),
);
