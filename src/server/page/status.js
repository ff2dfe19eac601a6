// Shows the service's status in the header, and a banner when something is wrong.

import { find, setText } from './dom.js';
import { store } from './store.js';

/** Returns the status label, its CSS class, and the banner's text, which is empty if all is well. */
function health({ pollError, state, views, setup }) {
  if (pollError === undefined) return ['Connecting', '', ''];
  if (pollError?.status === 401) return ['Locked', 'bad', 'The service wants another token. Open this page again with ?token=… in its address.'];
  if (pollError?.status < 500) return ['Refused', 'bad', pollError.message];
  if (pollError) return ['Reconnecting', 'bad', 'The service does not answer. This page carries on when it is back.'];
  return state.online ? ['Live', 'good', state.alarms?.[0] ?? views[0]?.warning ?? setup?.warning ?? ''] : ['No signal', 'poor', state.trouble ?? 'Waiting for the camera.'];
}

/** Returns the statistics for the header. An entry that is not worth showing is falsy. */
function figures({ frame_size: size, fps, backend, clients, dropped, bad }) {
  return [
    size && String(size).replace(/\D+/, '×'),
    `${Number(fps).toFixed(fps < 10 ? 1 : 0)} fps`,
    backend.toUpperCase(),
    clients > 0 && `${clients} watching`,
    dropped > 0 && `${dropped} dropped`,
    bad > 0 && `${bad} bad`,
    store.canSteer && store.setup?.persistent === false && 'changes are not saved',
  ];
}

export function showStatus() {
  const [label, className, trouble] = health(store);
  setText(find('#health'), label);
  find('#health').className = className;
  // A dialog that covers the page has a banner of its own.
  for (const banner of document.querySelectorAll('.trouble')) {
    setText(banner, trouble);
    banner.hidden = !trouble;
  }
  find('#guessed').hidden = !store.setup?.guessed || Boolean(trouble);
  setText(find('#figures'), store.pollError === null ? figures(store.state).filter(Boolean).join(' · ') : '');
  find('#figures').title = store.state?.hardware ?? '';
  find('#watching').hidden = store.canSteer || store.pollError !== null;
  document.body.classList.toggle('may-steer', store.canSteer);
  document.title = className === 'good' ? 'warpline' : `${label} · warpline`;
}
