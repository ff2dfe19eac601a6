// The selected view's presets: a numbered chip for each, and the form that saves one.

import { askToConfirm, createElement, find, renderIfChanged } from './dom.js';
import { goToPreset, removePreset, savePreset } from './edits.js';
import { settle, store, viewNamed } from './store.js';

/** The first presets have the keys from 1 to this. */
const KEYED = 9;

function presetChip(name, preset, index) {
  const go = createElement('button', { disabled: !store.canSteer, onclick: () => goToPreset(name, preset) }, preset);
  if (index < KEYED) {
    go.prepend(createElement('kbd', { ariaHidden: true }, index + 1));
    go.setAttribute('aria-keyshortcuts', index + 1);
  }
  const forget = createElement('button', { className: 'steers', title: `Remove ${preset}`, ariaLabel: `Remove ${preset}` }, '×');
  forget.onclick = async () => {
    if (await askToConfirm(`Remove the preset ${preset}?`, 'Remove')) removePreset(name, preset);
  };
  return createElement('li', {}, go, forget);
}

export function showPresets({ name, presets }) {
  renderIfChanged(find('#presets'), [name, presets, store.canSteer], () => presets.map((preset, index) => presetChip(name, preset, index)));
}

export function startPresets() {
  find('#save-preset').onsubmit = async (event) => {
    event.preventDefault();
    const field = event.target.elements.preset;
    const [name, preset] = [store.selected, field.value.trim()];
    if (!preset) return;
    // The aim may still be on its way, and somebody else may just have taken the name.
    await settle();
    const isTaken = viewNamed(name)?.presets.includes(preset);
    if (isTaken && !(await askToConfirm(`There is already a preset named ${preset}. Replace it with this aim?`, 'Replace'))) return;
    if (await savePreset(name, preset)) field.value = '';
  };
}
