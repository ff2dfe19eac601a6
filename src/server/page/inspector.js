// The side panel for the selected view: its settings, its presets and the URLs of its streams.

import { showAddresses } from './addresses.js';
import { rangeOf } from './aim.js';
import { presetPath, viewPath } from './api.js';
import { askToConfirm, createElement, find, renderIfChanged, setText } from './dom.js';
import { commandOrToast, goToPreset, hueOf, selectedView, steer, store } from './store.js';

export const PROJECTIONS = ['flat', 'cylindrical', 'equirect', 'stereographic', 'fisheye', 'polar', 'source', 'rectified'];
const ANGLES = { yaw: 'Yaw', pitch: 'Pitch', roll: 'Roll', fov: 'Field', shift: 'Shift', vfov: 'Height' };
/** A view has these keys only if they are set, so an empty field removes the key. */
const OPTIONAL_KEYS = ['label', 'sub', 'bitrate', 'tour'];

/** The row and the slider of each angle, by key. */
const rows = new Map();
/** The field that the user is typing in, and the name of its view, or null. A refresh must not overwrite that field. */
let typing = null;

function angleRow(key, label) {
  const slider = createElement('input', { type: 'range', step: 0.5, oninput: () => steer(store.selected, { [key]: slider.valueAsNumber }) });
  const number = createElement('input', { type: 'number', step: 'any', name: key, id: `angle-${key}` });
  slider.setAttribute('aria-label', label);
  const row = createElement('div', { className: 'angle' }, createElement('label', { htmlFor: number.id, title: key }, label), slider, number);
  rows.set(key, { row, slider });
  return row;
}

function parameterField(name) {
  return createElement('label', {}, `${name} `, createElement('input', { type: 'number', step: 'any', name: `param.${name}` }));
}

/** Sends an edited field to the service. An invalid field, or an empty one that the view needs, gets its old value back. */
function commit({ target: field }) {
  // A click on another view selects it before the field's change event fires, so the name comes from `typing`.
  const name = typing?.field === field ? typing.name : store.selected;
  typing = null;
  if (!field.name) return;
  const value = { checkbox: field.checked, number: field.valueAsNumber }[field.type] ?? field.value.trim();
  if (value === '' && OPTIONAL_KEYS.includes(field.name)) steer(name, { [field.name]: null });
  else if (value === '' || Number.isNaN(value)) showInspector();
  // A new projection changes which keys the view has, so the page waits for the service's answer.
  else if (field.name === 'projection') commandOrToast('PATCH', viewPath(name), { projection: value });
  else steer(name, { [field.name]: value });
}

/** Fills the form with the view's settings, and hides the angles that its projection lacks. */
function showKeys(view) {
  const fields = find('#keys').elements;
  const parameters = Object.keys(view.params ?? {});
  renderIfChanged(find('#params'), parameters, () => parameters.map(parameterField));
  for (const [key, { row, slider }] of rows) {
    row.hidden = !(key in view);
    [slider.min, slider.max] = rangeOf(key, view.projection);
    slider.value = view[key] ?? 0;
  }
  const values = { projection: view.projection, sampling: view.sampling, size: view.size ?? `${view.width}x${view.height}` };
  for (const key of rows.keys()) values[key] = Math.round((view[key] ?? 0) * 100) / 100;
  for (const key of OPTIONAL_KEYS) values[key] = view[key] ?? '';
  if (typeof view.tour === 'number') values.tour = `${view.tour}s`;
  if (view.bitrate % 1000 === 0 && view.bitrate) values.bitrate = view.bitrate < 1e6 ? `${view.bitrate / 1e3}k` : `${view.bitrate / 1e6}M`;
  // `steer` stores a parameter under `param.NAME` until the service confirms it, and that value is the newer one.
  for (const name of parameters) values[`param.${name}`] = view[`param.${name}`] ?? view.params[name];
  for (const [key, value] of Object.entries(values)) {
    if (fields[key] !== typing?.field && fields[key].value !== String(value)) fields[key].value = value;
  }
  find('#idle-tour').hidden = !view.tour || view.presets.length > 1;
  fields.antialias.checked = view.antialias;
  find('#keys fieldset').disabled = !store.canSteer;
  for (const control of [fields.size, find('#remove')]) {
    control.disabled = view.fixed;
    control.title = view.fixed ? 'An output uses this view.' : '';
  }
}

function presetChip(name, preset) {
  const go = createElement('button', { disabled: !store.canSteer, onclick: () => goToPreset(name, preset) }, preset);
  const forget = createElement('button', { className: 'steers', title: `Remove ${preset}` }, '×');
  forget.setAttribute('aria-label', forget.title);
  forget.onclick = async () => {
    if (await askToConfirm(`Remove the preset ${preset}?`, 'Remove')) commandOrToast('DELETE', presetPath(name, preset));
  };
  return createElement('li', {}, go, forget);
}

export function showInspector() {
  const view = selectedView();
  find('#inspector').hidden = !view;
  if (!view) return;
  const { name, presets } = view;
  find('#inspector').style.setProperty('--hue', hueOf(name));
  setText(find('#selected-name'), name);
  showKeys(view);
  renderIfChanged(find('#presets'), [name, presets, store.canSteer], () => presets.map((preset) => presetChip(name, preset)));
  showAddresses(view);
}

export function startInspector() {
  const keys = find('#keys');
  find('#angles').append(...Object.entries(ANGLES).map(([key, label]) => angleRow(key, label)));
  keys.elements.projection.append(...PROJECTIONS.map((name) => new Option(name)));
  keys.oninput = ({ target }) => (typing = { field: target, name: store.selected });
  keys.onchange = commit;
  keys.addEventListener('focusout', () => (typing = null));
  keys.onsubmit = (event) => event.preventDefault();

  find('#save-preset').onsubmit = async (event) => {
    event.preventDefault();
    const field = event.target.elements.preset;
    const [name, preset] = [store.selected, field.value.trim()];
    if (!preset) return;
    await commandOrToast('PUT', presetPath(name, preset));
    if (selectedView()?.presets.includes(preset)) field.value = '';
  };

  find('#remove').onclick = async () => {
    const name = store.selected;
    if (await askToConfirm(`Remove the view ${name}? Its streams will end.`, 'Remove')) commandOrToast('DELETE', viewPath(name));
  };
}
