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

/**
 * Keeps the browser from acting on a finger's moves while `isDragging()`. Without this, Chromium takes a quick drag for
 * a fling even where nothing scrolls, and swallows the next tap, such as one on "Undo".
 */
export function claimDrags(element, isDragging) {
  element.addEventListener('touchmove', (event) => event.cancelable && isDragging() && event.preventDefault(), { passive: false });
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

/** The dialogs that have been opened, with the topmost last. */
let dialogs = [];

export const openDialog = () => dialogs.findLast((dialog) => dialog.open);

/** Opens a modal dialog, and resolves to true if it closes with the value "yes". */
export function showDialog(dialog) {
  dialogs = [...dialogs.filter((other) => other.open), dialog];
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), { once: true }));
}

export function startDialogs() {
  for (const button of document.querySelectorAll('dialog .close')) button.onclick = () => button.closest('dialog').close();
}

/** Makes Escape call `cancel` with the result of `active()` while that is truthy. The key then does nothing else. */
export function onEscapeWhile(active, cancel) {
  const onKey = (event) => {
    const subject = event.key === 'Escape' && active();
    if (!subject) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    cancel(subject);
  };
  document.addEventListener('keydown', onKey, true);
}

const TOAST_MS = { error: 6000, note: 2500 };
let toastTimer;

/** Shows an error, or a note that something was done, for a few seconds. */
export function toast(text, kind = 'error') {
  const element = Object.assign(find('#toast'), { textContent: text, className: kind, hidden: false });
  // A modal dialog covers everything outside it.
  (dialogs.findLast((dialog) => dialog.open && !dialog.matches('.small')) ?? document.body).append(element);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), Math.max(TOAST_MS[kind], 50 * text.length));
}

/** Asks a question in a modal dialog, and resolves to true if the user presses the button labelled `verb`. */
export function askToConfirm(question, verb) {
  const dialog = find('#question');
  setText(find('#question-text'), question);
  Object.assign(find('#agree'), { textContent: verb, onclick: () => dialog.close('yes') });
  return showDialog(dialog);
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
