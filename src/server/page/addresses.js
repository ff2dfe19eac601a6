// The URLs of the selected view, for recorders and for other programs. What is copied is exactly what is shown.

import { accessWith, address, token as pageToken } from './api.js';
import { copy, createElement, find, renderIfChanged, setText, showDialog } from './dom.js';
import { steer } from './edits.js';
import { errorMessage } from './messages.js';
import { selectedView, store } from './store.js';

/** The key in a view's `addresses` of each URL for a recorder, by label. */
const FOR_RECORDERS = { RTSP: 'rtsp', 'Sub-stream': 'rtsp_sub', ONVIF: 'onvif' };
/** The last part of the URL of each HTTP stream that a view offers, by label. */
const OVER_HTTP = { MJPEG: 'stream', 'H.264': 'stream.ts', JPEG: 'snapshot.jpg', Raw: 'stream.y4m' };
/** These carry the view itself in H.264, whose sides must be even. */
const NEED_EVEN_SIZE = ['RTSP', 'H.264'];

/** The user's choice of `{ token, steers }` for the HTTP addresses, or null before they have made one. */
let chosen = null;

/** Returns the token for the HTTP addresses, or null if the user must be asked. A watch token needs no asking. */
function choice() {
  if (!store.needsToken) return { token: null };
  return chosen ?? (pageToken && !store.canSteer ? { token: pageToken, steers: false } : null);
}

/** Asks which token the addresses should hold, and resolves to false if the user cancels. */
async function askForToken() {
  const [dialog, field, refusal] = ['#token', '#token input', '#token .refusal'].map(find);
  const choose = (token, steers) => {
    chosen = { token, steers };
    dialog.close('yes');
    showAddresses(selectedView());
  };
  field.value = '';
  setText(refusal, '');
  find('#own-token').hidden = !pageToken || !store.canSteer;
  find('#own-token').onclick = () => choose(pageToken, true);
  find('#no-token').onclick = () => choose(null, false);
  find('#token form').onsubmit = async (event) => {
    event.preventDefault();
    const token = field.value.trim();
    const access = await accessWith(token).catch((error) => setText(refusal, errorMessage(error)));
    if (access) choose(token, access.steer);
    else if (access === null) setText(refusal, 'The service does not accept that token.');
  };
  return showDialog(dialog);
}

/** The URL is shown whole, wrapped at its slashes, because people type it into a recorder. */
function row(label, url, urlToCopy = () => url) {
  const button = createElement('button', { className: 'quiet', ariaLabel: `Copy the ${label} address` }, 'Copy');
  button.onclick = async () => {
    const text = await urlToCopy();
    // Choosing a token rebuilds the rows.
    if (text) copy(text, find(`[aria-label="${button.ariaLabel}"]`));
  };
  const parts = url.split(/(?=\/\w|\?)/).flatMap((part) => [part, createElement('wbr')]);
  return createElement('li', {}, createElement('span', {}, label), createElement('code', {}, ...parts), button);
}

function httpRow(label, path) {
  const url = () => address(path, choice()?.token ?? null);
  return row(label, url(), async () => (choice() || (await askForToken())) && url());
}

function tokenNote() {
  const { token, steers } = choice() ?? {};
  if (!token) return 'These need a token, as the password or in the address.';
  return steers ? 'These hold the steering token: whoever has one can change everything.' : 'These hold the watch token, which changes nothing.';
}

export function showAddresses({ name, width, height, fixed, addresses = {} }) {
  const isOdd = width % 2 === 1 || height % 2 === 1;
  const offered = (table) => Object.entries(table).filter(([label]) => !(isOdd && NEED_EVEN_SIZE.includes(label)));
  const urls = offered(FOR_RECORDERS).map(([label, key]) => [label, addresses[key]]).filter(([, url]) => url);
  renderIfChanged(find('#recorder-addresses'), urls, () => urls.map(([label, url]) => row(label, url)));
  find('#no-rtsp').hidden = Boolean(addresses.rtsp) || isOdd;
  renderIfChanged(find('#addresses'), [name, isOdd, choice()], () => offered(OVER_HTTP).map(([label, suffix]) => httpRow(label, `views/${name}/${suffix}`)));

  const even = [width, height].map((side) => side + (side % 2)).join('x');
  find('#odd-size').hidden = !isOdd;
  setText(find('#make-even'), `Make it ${even}`);
  Object.assign(find('#make-even'), { hidden: fixed, onclick: () => steer(name, { size: even }) });

  for (const element of document.querySelectorAll('.with-token')) element.hidden = !store.needsToken;
  setText(find('#token-note'), tokenNote());
  find('#token-note').classList.toggle('poor', Boolean(choice()?.steers));
  find('#choose-token').onclick = askForToken;
}
