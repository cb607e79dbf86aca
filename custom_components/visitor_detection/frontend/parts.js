// Small pieces that every section uses.
import { html, nothing } from "./vendor/lit.js";

export const when = (condition, make) => (condition ? make() : nothing);

export const icon = (name) => html`<ha-icon icon="mdi:${name}"></ha-icon>`;

export const button = (label, click, kind = "text") =>
  html`<button type="button" class=${kind} @click=${click}>${label}</button>`;

/** Without `click` it is disabled, but can still hold the focus. */
export const iconButton = (name, label, click) =>
  html`<button
    type="button"
    class="round"
    title=${label}
    aria-label=${label}
    aria-disabled=${!click}
    @click=${click || nothing}
  >
    ${icon(name)}
  </button>`;

export const section = (name, title, controls, content) =>
  html`<section class=${name} aria-label=${title}>
    <div class="heading">
      <h3>${title}</h3>
      ${controls}
    </div>
    ${content}
  </section>`;

export const note = (text) => html`<p class="note">${text}</p>`;

export const doorWords = (opened, words) =>
  ({ true: words.door_opened, false: words.door_shut, null: words.door_unknown })[opened];

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** A line of a list that opens its details. */
export const row = ({ symbol, title, details, open }) =>
  html`<li>
    <button type="button" class="row" aria-haspopup="dialog" @click=${open}>
      ${symbol}
      <span class="about">
        <span>${title}</span>
        ${details.filter(Boolean).map((text) => html`<span class="secondary">${text}</span>`)}
      </span>
    </button>
  </li>`;

/** Entries are [label, value]; those without a value are left out. */
export const facts = (...entries) =>
  html`<dl>
    ${entries
      .filter(([, value]) => value)
      .map(
        ([label, value]) =>
          html`<dt>${label}</dt>
            <dd>${value}</dd>`,
      )}
  </dl>`;

/** Entries are [class, label]; falsy ones are left out. */
export const legend = (...entries) =>
  html`<div class="legend" aria-hidden="true">
    ${entries.filter(Boolean).map(([kind, label]) => html`<span><i class=${kind}></i>${label}</span>`)}
  </div>`;
