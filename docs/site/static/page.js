// What a page of the course adds to the theme: widgets, figures to enlarge, and keyboard access.

import { Player } from "./player.js";

const phone = matchMedia("(max-width: 46em)");

const players = new Map();
const near = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && players.get(entry.target).load()),
  { rootMargin: "600px" },
);
for (const figure of document.querySelectorAll(".widget")) {
  const first = phone.matches ? figure.closest("[data-on-a-phone]")?.dataset.onAPhone : "";
  players.set(figure, new Player(figure, new URLSearchParams(first ?? "")));
  near.observe(figure);
}

function onPress(element, act) {
  element.addEventListener("click", act);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    element.click();
  });
}

// On a phone a diagram or a plot first shows whole, and a tap gives it its own size.
for (const image of document.querySelectorAll("article img:not(.widget img)")) {
  const frame = Object.assign(document.createElement("span"), { className: "picture" });
  const scroller = document.createElement("span");
  image.replaceWith(frame);
  frame.append(scroller);
  scroller.append(image);
  if (phone.matches) scroller.tabIndex = 0;
  onPress(scroller, () => frame.classList.toggle("picture-large"));
}

// A short name or flag stays on one line, and a long one breaks between its words.
for (const word of document.querySelectorAll("article code .pre")) {
  const parts = word.textContent.split(/(?<=\w\w[._/])(?=\w\w)|(?<=[a-z]{4})(?=[A-Z])/);
  if (word.textContent.length <= 20) word.style.whiteSpace = "nowrap";
  else word.replaceChildren(...parts.flatMap((part, at) => (at ? [document.createElement("wbr"), part] : part)));
}

// On a phone, a table of sentences shows each row as a block, with the columns' names in it.
for (const table of document.querySelectorAll("article table")) {
  const [heading, ...rows] = [...table.rows].map((row) => [...row.cells]);
  const letters = (cells) => cells.reduce((sum, cell) => sum + cell.textContent.trim().length, 0);
  if (!letters(heading)) table.tHead.hidden = true;
  if (heading.length < 3 || heading.length > 8 || Math.max(...rows.map(letters)) < 55) continue;
  table.classList.add("table-of-blocks");
  const titles = heading.map((cell) => cell.cloneNode(true));
  for (const title of titles) title.querySelectorAll(".katex-mathml").forEach((copy) => copy.remove());
  for (const cell of rows.flat()) if (cell.textContent.trim()) cell.dataset.column = titles[cell.cellIndex].textContent;
}

// A printed sentence wraps. Printed columns cannot, so they scroll, and say so.
for (const output of document.querySelectorAll(".cell_output pre")) {
  output.classList.toggle("printed-sentences", !/ {2}/.test(output.textContent));
}
const tooWide = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const scrolls = target.scrollWidth > target.clientWidth + 2;
    target.nextElementSibling.hidden = !scrolls;
    target.tabIndex = scrolls ? 0 : -1;
  }
});
for (const box of document.querySelectorAll(".cell_output pre, .table-wrapper, div.math")) {
  const words = { className: "scrolls", textContent: "Scroll sideways for more →", hidden: true };
  box.after(Object.assign(document.createElement("div"), words));
  tooWide.observe(box);
}

// A search result quotes a page's prose, and not its buttons or an equation's hidden copies.
if (typeof Search !== "undefined") {
  const { htmlToText } = Search;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".kernel, .widget, .katex-mathml").forEach((element) => element.remove());
    return htmlToText(page.documentElement.outerHTML, anchor);
  };
}

// The theme opens its drawers through hidden check boxes, which the keyboard cannot reach.
for (const label of document.querySelectorAll(".nav-overlay-icon, .toc-overlay-icon")) {
  const box = label.control;
  const drawer = document.querySelector(box.id === "__toc" ? ".toc-drawer" : ".sidebar-drawer");
  Object.assign(label, { tabIndex: 0, role: "button", ariaLabel: box.ariaLabel });
  onPress(label, () => setTimeout(() => box.checked && drawer.querySelector("a:not(.toc-tree > ul > li > a)")?.focus(), 50));
  drawer.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !box.checked) return;
    box.checked = false;
    label.focus();
  });
}
