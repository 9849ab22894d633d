// Asking the server.
const KEPT_PULLS = 12;
const kept = new Map();

export async function ask(path, body) {
  const headers = { "X-Audit-Token": location.hash.slice(1) };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("mcr audit has stopped; start it again and open the new address");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw Object.assign(new Error(refusal.error ?? response.statusText), refusal);
}

// The labels are always fetched afresh, since another tab or a hand edit may have changed them. The code is kept.
export async function pullRequest(pr, labels) {
  const query = `?pr=${encodeURIComponent(pr)}`;
  labels ??= await ask(`labels${query}`);
  const code = kept.get(labels.roundsHash) ?? (await ask(`code${query}`));
  kept.delete(labels.roundsHash);
  kept.set(labels.roundsHash, code);
  if (kept.size > KEPT_PULLS) kept.delete(kept.keys().next().value);
  return { ...code, ...labels };
}
