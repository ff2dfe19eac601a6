// The "Add a view" dialog.

import { find, setText, showDialog } from './dom.js';
import { addView } from './edits.js';
import { ensureHeight } from './height.js';
import { errorMessage } from './messages.js';
import { projectionOptions } from './projections.js';
import { select, store } from './store.js';

function unusedViewName() {
  const taken = new Set(store.views.map((view) => view.name.toLowerCase()));
  let number = taken.size + 1;
  while (taken.has(`view${number}`)) number += 1;
  return `view${number}`;
}

export function startAddView() {
  const [dialog, form, errorText] = ['#add', '#add form', '#add .refusal'].map(find);
  form.elements.projection.append(...projectionOptions());
  find('#open-add').onclick = () => {
    form.elements.name.value = unusedViewName();
    setText(errorText, '');
    showDialog(dialog);
    form.elements.name.select();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const keys = Object.fromEntries([...new FormData(form)].map(([key, value]) => [key, value.trim()]).filter(([, value]) => value));
    keys.name ??= unusedViewName();
    if (keys.projection === 'ground' && !(await ensureHeight())) return;
    try {
      const { name } = await addView(keys);
      dialog.close();
      select(name);
      find('#tiles .selected canvas')?.focus();
    } catch (error) {
      setText(errorText, errorMessage(error));
    }
  };
}
