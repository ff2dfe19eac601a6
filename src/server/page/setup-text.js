// The set-up's last step: lens and mount as text, the whole set-up as TOML to copy, and facts about the service.

import { askToConfirm, copy, createElement, find, onEscapeWhile, renderIfChanged, setText } from './dom.js';
import { resetViews } from './edits.js';
import { showValue } from './fields.js';
import { errorMessage } from './messages.js';
import { setSpec } from './setup-edits.js';
import { settle, store } from './store.js';

const SAVED = 'Changes made here survive a restart.';
const UNSAVED = 'Changes made here last until warpline stops, because no state file keeps them.';

/** Wires the field of the lens or the mount, and returns the functions that refresh it and that clear it on leaving. */
function specControl(key) {
  const [field, putBack, refusal] = [`#${key}-spec`, `#${key}-back`, `#${key}-refusal`].map(find);
  /** This is true while the field holds a spec that is on its way, or that was refused and stays to be corrected. */
  let isDraft = false;

  function show() {
    const { lens, typed, mount, live } = store.setup;
    if (!isDraft) showValue(field, key === 'lens' ? (typed ?? lens) : mount);
    field.readOnly = !store.canSteer;
    putBack.disabled = live[key] === null && !isDraft;
  }

  function dropDraft() {
    isDraft = false;
    // The refusal keeps its space, or an answer that arrives during a tap would move the next control from under it.
    refusal.style.visibility = 'hidden';
    show();
  }

  function refuse(error) {
    refusal.style.visibility = '';
    setText(refusal, errorMessage(error));
  }

  function leave() {
    dropDraft();
    setText(refusal, '');
  }

  function send(label, spec) {
    isDraft = true;
    setSpec(label, key, spec).then(dropDraft, refuse);
  }

  // A comma between digits is a decimal comma, since a key follows every other one.
  field.onchange = () => (field.value.trim() ? send(`type the ${key}`, field.value.trim().replace(/(\d),(?=\d)/g, '$1.')) : dropDraft());
  putBack.onclick = () => send(`put back the ${key}`, null);
  onEscapeWhile(() => isDraft, dropDraft);
  return { show, leave };
}

function showFacts() {
  const { version, backend, hardware, frames, dropped, bad } = store.state ?? {};
  const facts = { Backend: [backend, hardware].filter(Boolean).join(', '), Frames: `${frames} in, ${dropped} dropped, ${bad} bad`, Version: version };
  renderIfChanged(find('#facts'), facts, () => Object.entries(facts).flatMap(([name, value]) => [createElement('dt', {}, name), createElement('dd', {}, value)]));
}

export function textStep() {
  const specs = ['lens', 'mount'].map(specControl);
  find('#copy-toml').onclick = async ({ target }) => {
    // The text on the page may be older than the user's last change.
    await settle();
    copy(store.setup.paste, target);
  };
  find('#reset').onclick = async () => {
    const question = 'Return to the views in the settings? The lens, the mount and the masks stay. So do all presets: those of a view that was added here come back with a view of that name.';
    if (!(await askToConfirm(question, 'Reset'))) return;
    find('#setup').close();
    resetViews();
  };
  return {
    leave: () => specs.forEach(({ leave }) => leave()),
    show() {
      for (const { show } of specs) show();
      setText(find('#toml'), store.setup.paste);
      setText(find('#persistence'), store.setup.persistent ? SAVED : UNSAVED);
      showFacts();
    },
  };
}
