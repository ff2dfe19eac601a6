// The camera's height above the floor: its field, and the question that asks for it when something needs it.

import { createElement, find, setText, showDialog, toast } from './dom.js';
import { notANumber, numberField, parseNumber, repeatWhileHeld, rounded, showValue } from './fields.js';
import { errorMessage } from './messages.js';
import { mountSpec } from './mount.js';
import { presentMount, setMount, setSpec } from './setup-edits.js';
import { store } from './store.js';

const LABEL = 'change the height';
/** The first press of a button starts from this height, in metres. */
const USUAL_HEIGHT = 2.5;
const STEP = 0.05;

/** Returns why this text is no height, or an empty string. */
function faultOf(text) {
  if (Number.isNaN(parseNumber(text))) return notANumber(text);
  return parseNumber(text) > 0 ? '' : 'The height must be more than 0 m.';
}

/** Fills `parent` with the height's field and its buttons, and returns the function that refreshes them. */
export function heightControl(parent) {
  const field = numberField({ inputMode: 'decimal', placeholder: 'Not set', ariaLabel: 'Height above the floor' });
  const setHeight = (height) => setMount(LABEL, { ...presentMount(), height });
  const show = () => showValue(field, presentMount().height || '');
  const [lower, higher] = [['Lower', '−', -STEP], ['Higher', '+', STEP]].map(([ariaLabel, text, step]) => {
    const button = createElement('button', { ariaLabel }, text);
    repeatWhileHeld(button, () => setHeight(presentMount().height ? Math.max(rounded(presentMount().height + step), STEP) : USUAL_HEIGHT));
    return button;
  });
  field.onchange = () => {
    if (field.value.trim() === '') setHeight(0);
    else if (faultOf(field.value)) toast(faultOf(field.value));
    else setHeight(parseNumber(field.value));
    show();
  };
  const withUnit = createElement('span', { className: 'with-unit' }, field, createElement('span', {}, 'm'));
  parent.append(createElement('span', { className: 'hint' }, 'Height above the floor'), lower, withUnit, higher);
  return show;
}

/** Asks for the height if the mount has none, and resolves to whether it has one now. */
export async function ensureHeight() {
  if (presentMount().height || !store.canSteer) return Boolean(presentMount().height);
  const [dialog, field, refusal] = ['#height', '#height input', '#height .refusal'].map(find);
  field.value = '';
  setText(refusal, '');
  find('#height form').onsubmit = (event) => {
    event.preventDefault();
    setText(refusal, faultOf(field.value));
    if (faultOf(field.value)) return;
    const spec = mountSpec({ ...presentMount(), height: parseNumber(field.value) });
    setSpec(LABEL, 'mount', spec).then(() => dialog.close('yes'), (error) => setText(refusal, errorMessage(error)));
  };
  return showDialog(dialog);
}
