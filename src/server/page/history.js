// Undo and redo. A step holds the earlier state of what one gesture changed, and undoing it swaps that with the present
// state. It covers nothing else, so the changes of other users and of recorders stay.

import { openDialog, toast } from './dom.js';
import { errorMessage } from './messages.js';

const MAX_STEPS = 200;
/** Turns of the wheel belong to one gesture until they pause for this long. */
const WHEEL_PAUSE_MS = 600;

const [undoSteps, redoSteps] = [[], []];
/** The number of the present gesture, which is a press of a pointer or a key, a turn of the wheel, or an edit of a field. */
let gesture = 0;
let queue = Promise.resolve();

/**
 * Adds a step. Call it just before each change: further calls with the same label in one gesture add nothing.
 *
 * `scope.read()` returns the state that the change touches, as JSON data, and `scope.write(state)` brings that state
 * back. `scope.load()` resolves once `read` is up to date. `scope.redo`, if given, replaces `write` for redoing.
 */
export function record(label, scope) {
  const last = undoSteps.at(-1);
  if (last?.gesture === gesture && last.label === label) return;
  undoSteps.push({ label, scope, gesture, state: JSON.stringify(scope.read()), displaced: redoSteps.splice(0) });
  if (undoSteps.length > MAX_STEPS) undoSteps.shift();
  showButtons();
}

/** Forgets the last step if it changed nothing, as when the service refused it. */
export function dropEmptyStep() {
  const last = undoSteps.at(-1);
  if (last && last.state === JSON.stringify(last.scope.read())) forget(last);
}

function forget(step) {
  if (undoSteps.at(-1) !== step) return;
  undoSteps.pop();
  if (redoSteps.length === 0) redoSteps.push(...step.displaced);
  showButtons();
}

function enqueue(work) {
  queue = queue.then(work).catch((error) => toast(errorMessage(error))).then(showButtons);
}

/** Moves the last step of `from` to `to`. A step that the service refuses is dropped, or it would block the earlier ones. */
async function swap(from, to, verb) {
  const step = from.pop();
  if (!step) return;
  const { scope, label } = step;
  try {
    await scope.load?.();
    const present = JSON.stringify(scope.read());
    await ((from === redoSteps && scope.redo) || scope.write)(JSON.parse(step.state));
    to.push({ label, scope, state: present, displaced: [] });
    toast(`${verb}: ${label}`, 'note');
  } catch (error) {
    if (!error.status) from.push(step);
    toast(`Not ${verb.toLowerCase()}: ${label}. ${errorMessage(error)}`);
  }
}

export const undo = () => enqueue(() => swap(undoSteps, redoSteps, 'Undone'));
export const redo = () => enqueue(() => swap(redoSteps, undoSteps, 'Redone'));

/** Takes back what the present gesture has changed, and leaves no step. */
export function revertGesture() {
  const step = undoSteps.at(-1);
  if (step?.gesture !== gesture) return;
  forget(step);
  enqueue(async () => {
    await step.scope.load?.();
    await step.scope.write(JSON.parse(step.state));
  });
}

function showButtons() {
  for (const [verb, steps] of [['Undo', undoSteps], ['Redo', redoSteps]]) {
    for (const button of document.querySelectorAll(`button.${verb.toLowerCase()}`)) {
      // A disabled button would lose the keyboard's focus at the last step.
      button.setAttribute('aria-disabled', steps.length === 0);
      button.title = steps.length > 0 ? `${verb}: ${steps.at(-1).label}` : `Nothing to ${verb.toLowerCase()}`;
    }
  }
}

function countGestures() {
  const listen = (type, listener) => window.addEventListener(type, listener, { capture: true, passive: true });
  let [isPressed, wheeledAt] = [false, -Infinity];
  listen('pointerdown', (event) => {
    // A second finger continues the gesture of the first.
    if (event.isPrimary) gesture += 1;
    isPressed = true;
  });
  for (const type of ['pointerup', 'pointercancel', 'blur']) listen(type, (event) => (type !== 'blur' || event.target === window) && (isPressed = false));
  listen('keydown', (event) => event.repeat || (isPressed && event.key === 'Escape') || (gesture += 1));
  listen('click', (event) => event.detail === 0 && (gesture += 1));
  listen('change', (event) => event.target.type === 'range' || (gesture += 1));
  listen('wheel', ({ timeStamp }) => {
    if (timeStamp - wheeledAt > WHEEL_PAUSE_MS) gesture += 1;
    wheeledAt = timeStamp;
  });
}

function onKey(event) {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== 'z' && key !== 'y')) return;
  // Text that is being typed has the browser's own undo, and a question must be answered first.
  if (event.target.matches('[data-typing]') || openDialog()?.matches('.small')) return;
  event.preventDefault();
  (key === 'y' || event.shiftKey ? redo : undo)();
}

export function startHistory() {
  countGestures();
  document.addEventListener('keydown', onKey);
  for (const button of document.querySelectorAll('button.undo')) button.onclick = undo;
  for (const button of document.querySelectorAll('button.redo')) button.onclick = redo;
  showButtons();
}
