// The page's entry point. It starts the other modules, redraws them when the store changes, and handles keyboard
// shortcuts.

import { startDialogs } from './dialogs.js';
import { find } from './dom.js';
import { steerByKey } from './gestures.js';
import { showInspector, startInspector } from './inspector.js';
import { showMasks, startMasks } from './masks.js';
import { showSource, startSource } from './source.js';
import { showStatus } from './status.js';
import { onChange, poll } from './store.js';
import { enlarge, showTiles } from './tiles.js';

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select') || find('dialog[open]')) return;
  if (event.key === 'f' || event.key === 'F') enlarge();
  else if (event.key === 'Escape') enlarge(false);
  else if (steerByKey(event)) event.preventDefault();
}

startSource();
startInspector();
startDialogs();
startMasks();
[showStatus, showTiles, showSource, showInspector, showMasks].forEach(onChange);
document.addEventListener('keydown', onKey);
poll();
