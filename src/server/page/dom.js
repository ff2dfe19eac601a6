// DOM helpers that the other modules share. They insert text only as text nodes, so that a name cannot inject HTML.

export const find = (selector) => document.querySelector(selector);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** Converts a position in the window to fractions of an element's width and height. */
export function pointIn(element, [x, y]) {
  const box = element.getBoundingClientRect();
  return [(x - box.left) / box.width, (y - box.top) / box.height];
}

/** Returns how far a wheel event scrolls, in pixels, within limits that keep one event from zooming wildly. */
export function wheelPixels(event) {
  // Browsers report a trackpad's pinch as small wheel steps with Ctrl held.
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33) * (event.ctrlKey ? 6 : 1);
  return Math.max(-240, Math.min(pixels, 240));
}

/**
 * Sets an element's text only if it differs, so that the user's selection survives and a screen reader does not repeat
 * it.
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** For each parent element, the JSON of the data that its children were last built from. */
const renderedContent = new WeakMap();

/**
 * Replaces the children of `parent` with `build()`, but only if `content` has changed since the last call. A needless
 * rebuild would replace a button while the user is pressing it.
 */
export function renderIfChanged(parent, content, build) {
  const key = JSON.stringify(content);
  if (renderedContent.get(parent) === key) return;
  renderedContent.set(parent, key);
  parent.replaceChildren(...build());
}

let toastTimer;

/** Shows an error message at the bottom of the window for a few seconds. */
export function toast(text) {
  Object.assign(find('#toast'), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (find('#toast').hidden = true), 6000);
}

/** Asks a question in a modal dialog, and resolves to true if the user presses the button labelled `verb`. */
export function askToConfirm(question, verb) {
  const dialog = find('#question');
  setText(find('#question-text'), question);
  Object.assign(find('#agree'), { textContent: verb, onclick: () => dialog.close('yes') });
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === 'yes')));
}

/** Copies text to the clipboard, and briefly shows on `button` whether that worked. */
export async function copy(text, button) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Pages on plain HTTP have no clipboard API, so this copies from a hidden field. The field goes beside the button,
    // because everything outside an open modal dialog is inert.
    const field = createElement('textarea', { value: text, readOnly: true, className: 'unseen' });
    button.after(field);
    field.select();
    field.setSelectionRange(0, text.length);
    copied = document.execCommand('copy');
    field.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = copied ? 'Copied' : 'Copy it by hand';
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}
