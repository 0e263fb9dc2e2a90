/** The usual chance of each fault, at each point where it can strike. */
export const FAULTS = {
  // At each I/O step of a function.
  crash: 0.004,
  freeze: 0.003,
  "slow I/O": 0.03,
  // At each request to the table.
  "table throttles": 0.01,
  "table loses its reply": 0.02,
  "table write lands late": 0.005,
  "lease ends early": 0.5,
  // At each request to a cluster.
  "cluster throttles": 0.02,
  "cluster refuses": 0.02,
  "write loses its reply": 0.08,
  "write lands late": 0.08,
  "page is short": 0.3,
  // At each claim.
  "a rival turns up": 0.2,
  // At each wake-up.
  "wake is lost": 0.1,
  "wake is repeated": 0.2,
  "wake is delayed": 0.15,
  "queue refuses": 0.03,
  // At each batch of a bridge.
  "batch is lost": 0.08,
  "batch is repeated": 0.15,
  "batch is overtaken": 0.15,
  "batch loses its reply": 0.08,
  // At each event of a watch.
  "event is lost unnoticed": 0.03,
  "event is delayed": 0.08,
  "watch gets a 410": 0.03,
  "watch breaks": 0.03,
  "watch falls silent": 0.01,
  // At each action of a user.
  "bridge restarts": 0.06,
  "mode changes": 0.15,
  "webhook is away": 0.15,
  "journal is truncated": 0.2,
  "table is emptied": 0.08,
  "etcd is restored": 0.08,
  "cluster is unreachable": 0.05,
  "object is unreadable": 0.12,
  "key speaks for another": 0.1,
};

/** These excuse a run from part of a check, so fewer runs have them. */
const GRAVE = new Set(["event is lost unnoticed", "table is emptied", "etcd is restored"]);

/** These make passes overlap and claims hang in the air, so more runs have them. */
const RACES = new Set(["freeze", "lease ends early", "write lands late", "a rival turns up"]);

/** Each run has its own few faults at its own rates, which reaches states that all of them at once would not. */
export function chooseFaults(random) {
  const share = random.pick([0.1, 0.25, 0.5]);
  const shareOf = (name) => (GRAVE.has(name) ? share / 2 : RACES.has(name) ? 0.6 : share);
  const chosen = Object.entries(FAULTS).filter(([name]) => random.chance(shareOf(name)));
  return new Map(chosen.map(([name, chance]) => [name, chance * random.pick([0.5, 1, 2, 5])]));
}
