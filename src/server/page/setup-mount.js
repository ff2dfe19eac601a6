// The set-up's first step: the surface that the camera is on, which way up it is, and how high.

import { wrapAngle } from './aim.js';
import { find } from './dom.js';
import { heightControl } from './height.js';
import { onSurface, quarterTurns } from './mount.js';
import { presentMount, setMount } from './setup-edits.js';

export function mountStep() {
  const surfaces = [...document.querySelectorAll('[data-surface]')];
  const showHeight = heightControl(find('#step-mount .height'));
  for (const button of surfaces) {
    const { surface } = button.dataset;
    button.onclick = () => surface !== presentMount().surface && setMount(`mount on the ${surface}`, onSurface(presentMount(), surface));
  }
  for (const button of document.querySelectorAll('[data-turn]')) {
    button.onclick = () => setMount('turn the picture', { ...presentMount(), roll: wrapAngle(presentMount().roll + Number(button.dataset.turn)) });
  }
  return {
    show() {
      for (const button of surfaces) button.ariaPressed = button.dataset.surface === presentMount().surface;
      find('[data-turn="180"]').ariaPressed = quarterTurns(presentMount()) === 2;
      showHeight();
    },
  };
}
