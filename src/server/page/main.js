// The page's entry point. It starts the other modules, redraws them when the store changes, and handles keyboard
// shortcuts.

import { startAddView } from './add-view.js';
import { openDialog, startDialogs } from './dom.js';
import { startFields } from './fields.js';
import { steerByKey } from './gestures.js';
import { startHistory } from './history.js';
import { showInspector, startInspector } from './inspector.js';
import { showMasks, startMasks } from './masks.js';
import { showMeasure, startMeasure } from './measure.js';
import { startPresets } from './presets.js';
import { showSetup, startSetup } from './setup.js';
import { enlargeSource, showSource, startSource } from './source.js';
import { showStatus } from './status.js';
import { onChange, poll, store } from './store.js';
import { enlarge, selectNext, showTiles } from './tiles.js';

const SHORTCUTS = {
  f: () => enlarge(),
  c: () => enlargeSource(),
  n: ({ shiftKey }) => selectNext(shiftKey ? -1 : 1),
  escape: () => (enlarge(false), enlargeSource(false)),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select') || openDialog()) return;
  const shortcut = SHORTCUTS[event.key.toLowerCase()];
  if (shortcut) shortcut(event);
  else if (steerByKey(event.target.closest('figure')?.dataset.view ?? store.selected, event)) event.preventDefault();
}

for (const start of [startDialogs, startFields, startHistory, startSource, startInspector, startPresets, startAddView, startMasks, startSetup, startMeasure]) start();
[showStatus, showTiles, showSource, showInspector, showMasks, showSetup, showMeasure].forEach(onChange);
document.addEventListener('keydown', onKey);
poll();
