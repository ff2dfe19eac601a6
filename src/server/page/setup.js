// The "Set-up" dialog: the camera's frame, a live view beside it, and one step's controls at a time.

import { find, setText, showDialog } from './dom.js';
import { dragToAim, scrollToZoom } from './gestures.js';
import { uprightTurns } from './mount.js';
import { startFeed } from './pictures.js';
import { circleStep } from './setup-circle.js';
import { presentMount } from './setup-edits.js';
import { levelStep } from './setup-level.js';
import { linesStep } from './setup-lines.js';
import { mountStep } from './setup-mount.js';
import { textStep } from './setup-text.js';
import { createStage } from './stage.js';
import { frameAspect, hueOf, select, selectedView, store } from './store.js';

/** The fit runs at a low priority, so the live view slows down to leave it some of the processor. */
const PREVIEW_REFRESH_MS = { usual: 80, fitting: 1000 };

const [dialog, preview] = ['#setup', '#preview canvas'].map(find);
const tabs = [...dialog.querySelectorAll('[role=tab]')];
/** Each step is a tool for the stage, with a `show()` that refreshes its controls, and perhaps a `leave()`. */
let steps;
let stage;
let stepName = 'mount';

/** Returns the views that lens and mount both act on, or all views if there is none. */
function previewable() {
  const dewarped = store.views.filter((view) => 'yaw' in view);
  return dewarped.length > 0 ? dewarped : store.views;
}

function showPreview() {
  const view = selectedView();
  find('#preview').hidden = !view;
  if (!view) return;
  startFeed(preview, `views/${view.name}/snapshot.jpg`, () => PREVIEW_REFRESH_MS[steps.lines.isBusy() ? 'fitting' : 'usual']);
  find('#preview').style.setProperty('--aspect', view.width / view.height || 16 / 9);
  find('#preview').style.setProperty('--hue', hueOf(view.name));
  find('#preview').classList.toggle('aimable', store.canSteer && 'yaw' in view);
  setText(find('#preview b'), view.name);
  find('#next-preview').hidden = previewable().length < 2;
}

export function showSetup() {
  if (!dialog.open || !store.setup) return;
  if (!store.canSteer) stepName = 'text';
  dialog.dataset.step = stepName;
  for (const tab of tabs) {
    const isShown = tab.dataset.step === stepName;
    Object.assign(tab, { ariaSelected: isShown, tabIndex: isShown ? 0 : -1 });
    find(`#step-${tab.dataset.step}`).hidden = !isShown;
  }
  showPreview();
  steps[stepName].show();
  stage.show({ path: 'source/snapshot.jpg', aspect: frameAspect(), quarters: uprightTurns(presentMount()) }, steps[stepName]);
}

function goTo(name) {
  steps[stepName].leave?.();
  stepName = name;
  showSetup();
}

function open(name) {
  if (!store.setup) return;
  if (!previewable().includes(selectedView())) select(previewable()[0]?.name);
  showDialog(dialog);
  goTo(name);
  stage.zoomOut();
  dialog.querySelector('[role=tab][aria-selected=true]').focus();
}

export function startSetup() {
  stage = createStage(find('#setup .stage'));
  steps = { mount: mountStep(), circle: circleStep(showSetup), lines: linesStep(stage, showSetup), level: levelStep(stage, showSetup), text: textStep() };
  dragToAim(preview, () => store.selected);
  scrollToZoom(preview, () => store.selected);
  tabs.forEach((tab, index) => {
    tab.onclick = () => goTo(tab.dataset.step);
    tab.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!step || !store.canSteer) return;
      const next = tabs.at((index + step) % tabs.length);
      goTo(next.dataset.step);
      next.focus();
    };
  });
  find('#next-preview').onclick = () => {
    const views = previewable();
    select(views[(views.indexOf(selectedView()) + 1) % views.length].name);
  };
  find('#open-setup').onclick = () => open(stepName);
  find('#mend-lens').onclick = () => open('lines');
  dialog.addEventListener('close', () => steps[stepName].leave?.());
}
