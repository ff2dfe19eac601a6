// The side panel for the selected view: its settings, its presets and the URLs of its streams.

import { showAddresses } from './addresses.js';
import { rangeOf } from './aim.js';
import { askToConfirm, createElement, find, renderIfChanged, setText, toast } from './dom.js';
import { removeView, setProjection, steer } from './edits.js';
import { notANumber, numberField, parseNumber, rounded, showValue, slider } from './fields.js';
import { ensureHeight } from './height.js';
import { showPresets } from './presets.js';
import { FRAMING, projectionOptions } from './projections.js';
import { hueOf, selectedView, store } from './store.js';

/** A view has these keys only if they are set, so an empty field removes the key. */
const OPTIONAL_KEYS = ['label', 'sub', 'bitrate', 'tour'];

/** The row and the slider of each key of the framing. */
const rows = new Map();
/** The field that the user last typed in, and the name of its view, or null. */
let typing = null;

function framingRow(key, [label, unit]) {
  const { element, input } = slider(label, (value) => steer(store.selected, { [key]: value }));
  if (unit === 'm') input.step = 0.1;
  const number = numberField({ name: key, id: `angle-${key}` });
  const withUnit = createElement('span', { className: 'with-unit' }, number, createElement('span', {}, unit));
  const row = createElement('div', { className: 'angle' }, createElement('label', { htmlFor: number.id }, label), element, withUnit);
  rows.set(key, { row, input });
  return row;
}

const parameterField = (name) => createElement('label', {}, `${name} `, numberField({ name: `param.${name}` }));

/** Returns a field's value as the service reads it. A bitrate, a tour or a size may hold a decimal comma or a "×". */
function valueOf(field) {
  if (field.type === 'checkbox') return field.checked;
  const text = field.value.trim();
  if (field.role === 'spinbutton' && text) return parseNumber(text);
  return field.name === 'label' ? text : text.replace(/^(\d+),(\d{1,2}(?!\d))/, '$1.$2').replace(/\s*[×x]\s*(?=\d)/, 'x');
}

/** Sends an edited field to the service. An invalid field, or an empty one that the view needs, gets its old value back. */
async function commit({ target: field }) {
  // A click on another view selects it before the field's change event fires, so the name comes from `typing`.
  const name = typing?.field === field ? typing.name : store.selected;
  typing = null;
  if (!field.name || (field.type === 'text' && name === store.selected && field.value === field.dataset.shown)) return;
  const value = valueOf(field);
  if (field.name === 'projection') {
    if (value !== 'ground' || (await ensureHeight())) await setProjection(name, value);
  } else if (Number.isNaN(value)) toast(notANumber(field.value));
  else if (value !== '') steer(name, { [field.name]: value });
  else if (OPTIONAL_KEYS.includes(field.name)) steer(name, { [field.name]: null });
  showInspector();
}

/** Fills the form with the view's settings, and hides the rows that its projection lacks. */
function showKeys(view) {
  const fields = find('#keys').elements;
  const parameters = Object.keys(view.params ?? {});
  renderIfChanged(find('#params'), parameters, () => parameters.map(parameterField));
  for (const [key, { row, input }] of rows) {
    row.hidden = !(key in view);
    [input.min, input.max] = rangeOf(key, view.projection);
    input.value = view[key] ?? 0;
  }
  const values = { projection: view.projection, sampling: view.sampling, size: view.size ?? `${view.width}x${view.height}` };
  for (const key of rows.keys()) values[key] = rounded(view[key] ?? 0);
  for (const key of OPTIONAL_KEYS) values[key] = view[key] ?? '';
  if (typeof view.tour === 'number') values.tour = `${view.tour}s`;
  if (view.bitrate % 1000 === 0 && view.bitrate) values.bitrate = view.bitrate < 1e6 ? `${view.bitrate / 1e3}k` : `${view.bitrate / 1e6}M`;
  // `steer` stores a parameter under `param.NAME` until the service confirms it, and that value is the newer one.
  for (const name of parameters) values[`param.${name}`] = view[`param.${name}`] ?? view.params[name];
  for (const [key, value] of Object.entries(values)) showValue(fields[key], value);
  find('#idle-tour').hidden = !view.tour || view.presets.length > 1;
  fields.antialias.checked = view.antialias;
  find('#keys fieldset').disabled = !store.canSteer;
  for (const control of [fields.size, find('#remove')]) {
    control.disabled = view.fixed;
    control.title = view.fixed ? 'An output uses this view.' : '';
  }
}

export function showInspector() {
  const view = selectedView();
  find('#inspector').hidden = !view;
  if (!view) return;
  find('#inspector').style.setProperty('--hue', hueOf(view.name));
  setText(find('#selected-name'), view.name);
  showKeys(view);
  showPresets(view);
  showAddresses(view);
}

export function startInspector() {
  const keys = find('#keys');
  find('#angles').append(...Object.entries(FRAMING).map(([key, words]) => framingRow(key, words)));
  keys.elements.projection.append(...projectionOptions());
  keys.oninput = ({ target }) => (typing = { field: target, name: store.selected });
  keys.onchange = commit;
  keys.addEventListener('focusout', () => (typing = null));
  keys.onsubmit = (event) => event.preventDefault();

  find('#remove').onclick = async () => {
    const { name, presets } = selectedView();
    const losses = presets.length > 0 ? `, and its presets go with it: ${presets.join(', ')}` : '';
    if (await askToConfirm(`Remove the view ${name}? Its streams will end${losses}.`, 'Remove')) removeView(name);
  };
}
