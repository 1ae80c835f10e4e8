// Data reaches the document only as text, through `make`, `append` or `textContent`.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const readBlock = (name) => JSON.parse($(`script.${name}`).textContent);
const readLines = (name) => $(`script.${name}`).textContent.split("\n").filter(Boolean).map((line) => JSON.parse(line));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Lets paths and chains wrap at their separators. */
const breakable = (text) => text.split(/(?<=[:,/_])/).flatMap((part) => [part, make("wbr", {})]);

function describeClip({ width, height, frames, seconds, sigma }) {
  const length = frames === 1 ? ["still"] : [counted(frames, "frame"), `${seconds.toFixed(1)}\u00a0s`];
  return [`${width}×${height}`, ...length, ...(sigma === null ? [] : [`σ\u00a0${sigma.toFixed(1)}`])].join(" · ");
}

const about = readBlock("about");
$("footer").textContent = `Written by despeckle ${about.despeckle}. This file holds the pictures, and any names that are burned into them.`;
