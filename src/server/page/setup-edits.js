// The changes that a user makes to the lens and the mount. Each of them can be undone.

import { request } from './api.js';
import { readAims, restoreAims } from './edits.js';
import { dropEmptyStep, record } from './history.js';
import { mountSpec, parseMount } from './mount.js';
import { command, sendSetup, settle, store } from './store.js';

export const presentMount = () => parseMount(store.setup.mount);

/** The scope of the lens or the mount. A change of surface also moves the views that are at their default angles. */
function scopeOf(key, movesViews) {
  // The lens that a circle gives is known only once the service has answered, so until then the circle stands for it.
  const keys = () => (key === 'lens' && store.setup.isCircleUnanswered ? { circle: store.setup.circle } : { [key]: store.setup.live[key] });
  const read = () => ({ setup: keys(), aims: movesViews ? readAims() : [] });
  async function write({ setup, aims }) {
    await request('PATCH', 'api/setup', setup).finally(settle);
    if (aims.length > 0) await restoreAims(aims).finally(settle);
  }
  return { read, write, load: settle };
}

/** Extends a scope for `record` to the mount, for something on the page that changes along with it. */
export function withMount({ read, write }) {
  const mount = scopeOf('mount');
  return { read: () => [read(), mount.read()], write: ([own, spec]) => mount.write(spec).then(() => write(own)), load: settle };
}

/** Gives the camera a mount from `mount.js`, and shows it at once. */
export function setMount(label, mount) {
  const spec = mountSpec(mount);
  if (!store.canSteer || spec === store.setup.mount) return;
  record(label, scopeOf('mount', mount.surface !== presentMount().surface));
  sendSetup({ mount: spec }, { mount: spec, live: { ...store.setup.live, mount: spec } });
}

/** Changes the `centre`, `radii` or `fov` of the image circle, and shows that at once. */
export function setCircle(label, changes) {
  if (!store.canSteer) return;
  const circle = { ...store.setup.circle, ...changes };
  record(label, scopeOf('lens'));
  sendSetup({ circle }, { circle, isCircleUnanswered: true });
}

/** Sends the spec of the lens or the mount, or null for the one in the settings. It throws if the service refuses. */
export async function setSpec(label, key, spec) {
  await settle();
  record(label, scopeOf(key, key === 'mount' && !spec?.startsWith(presentMount().surface)));
  await command('PATCH', 'api/setup', { [key]: spec }).finally(dropEmptyStep);
}
