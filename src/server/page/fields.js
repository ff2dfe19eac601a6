// Fields, sliders and nudge buttons that are safe and easy to use with a thumb.

import { claimDrags, createElement, onEscapeWhile } from './dom.js';
import { revertGesture } from './history.js';

/** A finger must move this far sideways, in pixels, before a slider follows it. */
const SLIDE_THRESHOLD_PX = 10;
const THUMB_PX = 20;
const [HOLD_MS, REPEAT_MS] = [450, 110];

/** Reads a number with a decimal point or comma, and perhaps a unit. It returns NaN for anything else. */
export function parseNumber(text) {
  const plain = text.trim().replace('−', '-').replace(',', '.').replace(/\s*(°|m)$/, '');
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(plain) ? Number(plain) : NaN;
}

export const rounded = (value, places = 2) => Number(value.toFixed(places)) + 0;
export const notANumber = (text) => `“${text.trim()}” is not a number. Type one such as 1.5 or 1,5.`;

/** Makes a field for a number. It is a text field, because `type=number` drops a comma in some languages: 1,5 becomes 15. */
export function numberField(properties) {
  const field = createElement('input', { autocomplete: 'off', spellcheck: false, ...properties });
  field.setAttribute('role', 'spinbutton');
  field.addEventListener('keydown', (event) => {
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key] * (event.shiftKey ? 0.1 : 1);
    if (Number.isNaN(step + parseNumber(field.value))) return;
    event.preventDefault();
    field.value = rounded(parseNumber(field.value) + step, 6);
    field.dispatchEvent(new Event('change', { bubbles: true }));
  });
  return field;
}

/** Shows a value in a field, unless the user is typing there. */
export function showValue(field, value) {
  field.dataset.shown = value;
  if (field.role === 'spinbutton') field.ariaValueNow = value;
  if (!('typing' in field.dataset) && field.value !== String(value)) field.value = value;
}

/**
 * Makes a slider, and returns its element and its input. A native slider jumps to a finger as soon as it lands, even if
 * it then scrolls the page. Here a finger changes nothing until it has moved sideways, and then moves the value from
 * where it was.
 */
export function slider(label, onValue) {
  const input = createElement('input', { type: 'range', step: 0.5, ariaLabel: label, oninput: () => onValue(input.valueAsNumber) });
  const element = createElement('div', { className: 'slider' }, input);
  let press = null;

  function follow({ clientX }) {
    const before = input.value;
    input.value = press.value + ((clientX - press.x) * (input.max - input.min)) / (input.clientWidth - THUMB_PX);
    if (input.value !== before) onValue(input.valueAsNumber);
  }

  element.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary || input.matches(':disabled')) return;
    element.setPointerCapture(event.pointerId);
    press = { x: event.clientX, y: event.clientY, value: input.valueAsNumber, slides: event.pointerType === 'mouse' };
    if (!press.slides) return;
    event.preventDefault();
    input.focus({ preventScroll: true });
    // A mouse beside the thumb pulls it there.
    const { left, width } = input.getBoundingClientRect();
    const thumb = left + THUMB_PX / 2 + ((press.value - input.min) / (input.max - input.min)) * (width - THUMB_PX);
    if (Math.abs(press.x - thumb) <= THUMB_PX / 2) return;
    press.x = thumb;
    follow(event);
  };
  element.onpointermove = (event) => {
    if (!press || !event.isPrimary) return;
    const [across, down] = [Math.abs(event.clientX - press.x), Math.abs(event.clientY - press.y)];
    if (press.slides) follow(event);
    else if (down >= SLIDE_THRESHOLD_PX && 2 * down > across) press = null;
    else if (across >= SLIDE_THRESHOLD_PX) Object.assign(press, { slides: true, x: event.clientX });
  };
  const cancel = () => {
    if (press?.slides) revertGesture();
    press = null;
  };
  element.onpointerup = () => (press = null);
  element.onpointercancel = cancel;
  claimDrags(element, () => press?.slides);
  onEscapeWhile(() => press, cancel);
  return { element, input };
}

/** Makes a button act once for a press, and repeatedly while it is held. A scroll that starts on it does nothing. */
export function repeatWhileHeld(button, act) {
  let [timer, hasRepeated] = [null, false];
  const repeat = () => {
    hasRepeated = true;
    act();
    timer = setTimeout(repeat, REPEAT_MS);
  };
  button.onpointerdown = (event) => {
    clearTimeout(timer);
    hasRepeated = false;
    if (event.button === 0 && !button.matches(':disabled')) timer = setTimeout(repeat, HOLD_MS);
  };
  button.onpointerup = button.onpointercancel = button.onpointerleave = () => clearTimeout(timer);
  window.addEventListener('pointerup', () => clearTimeout(timer));
  button.onclick = (event) => (hasRepeated && event.detail > 0) || act();
  button.oncontextmenu = (event) => event.preventDefault();
}

/** Marks a field with `data-typing` until its text is committed, and makes Escape take the typing back. */
export function startFields() {
  const listen = (type, listener) => document.addEventListener(type, listener, true);
  listen('input', ({ target }) => target.type === 'text' && (target.dataset.typing = ''));
  for (const type of ['change', 'focusout']) listen(type, ({ target }) => delete target.dataset?.typing);
  const typedField = () => document.querySelector('[data-typing]:not(dialog.small *, #mask-name)');
  onEscapeWhile(typedField, (field) => {
    delete field.dataset.typing;
    field.value = field.dataset.shown ?? '';
  });
}
