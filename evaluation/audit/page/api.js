const KEPT_PULLS = 12;
const pulls = new Map();

export async function ask(path, body) {
  const headers = { "X-Audit-Token": location.hash.slice(1) };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("mcr audit has stopped; start it again and open the new address");
  });
  if (response.ok) return response.json();
  throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
}

export function pullRequest(pr) {
  const query = `?pr=${encodeURIComponent(pr)}`;
  const load = () => Promise.all([ask(`code${query}`), ask(`labels${query}`)]).then((parts) => Object.assign(...parts));
  const pull = pulls.get(pr) ?? load();
  pulls.delete(pr);
  pulls.set(pr, pull);
  if (pulls.size > KEPT_PULLS) pulls.delete(pulls.keys().next().value);
  pull.catch(() => pulls.delete(pr));
  return pull;
}
