// The unsaved input of the visit form, by device id. It is kept in memory, outside the elements,
// so it survives a navigation or a dashboard rebuild without being written to browser storage.
const drafts = new Map();

/** Returns the draft for `subject`: that of the same visit, or of any new visit. */
export function getDraft(deviceId, subject) {
  const draft = drafts.get(deviceId);
  const isForm = subject?.visit_id || subject?.moment;
  return isForm && draft?.subject.visit_id === subject.visit_id ? draft : undefined;
}

export function saveDraft(deviceId, subject, changes) {
  drafts.set(deviceId, { subject, changes, isInterrupted: false });
}

export function discardDraft(deviceId, subject) {
  if (getDraft(deviceId, subject)) drafts.delete(deviceId);
}

/** Records that the card was removed from the page while the draft for `subject` was open. */
export function interruptDraft(deviceId, subject) {
  const draft = getDraft(deviceId, subject);
  if (draft) draft.isInterrupted = true;
}

/** Returns the subject of an interrupted draft, once, so that only one card reopens it. */
export function resumeDraft(deviceId) {
  const draft = drafts.get(deviceId);
  if (!draft?.isInterrupted) return null;
  draft.isInterrupted = false;
  return draft.subject;
}
