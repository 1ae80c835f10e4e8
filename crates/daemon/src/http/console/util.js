// Small helpers. Whatever comes from the daemon goes into the page as text, never as markup.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const clone = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
export const make = (tag, textContent, rest) => Object.assign(document.createElement(tag), { textContent, ...rest });

/** Text that has not changed is left alone, so that it stays selected and is not announced again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setChildren(element, children) {
  const isSame = (child, index) => child.isEqualNode(element.children[index]);
  if (children.length !== element.children.length || !children.every(isSame)) element.replaceChildren(...children);
}
