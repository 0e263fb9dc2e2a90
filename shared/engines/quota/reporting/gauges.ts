import type { Gauge } from "#contract/reporting.ts";
import { flavorOf, formatAmount, MAX_AMOUNT, max, min, resourceOf } from "../amounts.ts";
import type { Account } from "../tree/account.ts";
import type { QuotaNode } from "../tree/node.ts";

type Figures = Record<"nominal" | "used" | "borrowed" | "lent", bigint>;

/** Of every node in a tree. A cohort's quota and usage are those of everything in it. */
export function gaugesIn(root: QuotaNode): Map<QuotaNode, Gauge[]> {
  const gauges = new Map<QuotaNode, Gauge[]>();
  const visit = (node: QuotaNode, key: string, lent: bigint): Figures => {
    const account = node.account(key);
    const members = node.children.filter(({ accounts }) => accounts.has(key));
    const accounts = members.map((child) => child.account(key));
    const loans = shareOut(account, accounts, lent);
    const below = members.map((child, index) => visit(child, key, loans[index] ?? 0n));
    const figures = {
      nominal: account.nominal + sum(below.map(({ nominal }) => nominal)),
      used: below.length > 0 ? sum(below.map(({ used }) => used)) : account.usage,
      borrowed: node.parent ? borrowedBy(account) : 0n,
      lent,
    };
    if (account.listed || figures.nominal > 0n || figures.used > 0n) {
      gauges.set(node, [...(gauges.get(node) ?? []), gaugeOf(key, figures)]);
    }
    return figures;
  };
  for (const key of root.accounts.keys()) visit(root, key, 0n);
  return gauges;
}

/** Quota is pooled, so no loan has one lender. What is drawn is put down to each in proportion to what it leaves idle. */
function shareOut(cohort: Account, children: readonly Account[], lentOutside: bigint): bigint[] {
  const idle = children.map(({ subtree, kept, usage }) => max(0n, subtree - max(usage, kept)));
  const offered = sum(idle) + cohort.nominal;
  const drawn = min(offered, sum(children.map(borrowedBy)) + lentOutside);
  // Rounded as a running total, so that the shares add up.
  let [offeredSoFar, lentSoFar] = [0n, 0n];
  return idle.map((amount) => {
    if (amount === 0n) return 0n;
    offeredSoFar += amount;
    const share = (offeredSoFar * drawn) / offered - lentSoFar;
    lentSoFar += share;
    return share;
  });
}

function borrowedBy({ usage, subtree }: Account): bigint {
  return max(0n, usage - subtree);
}

function gaugeOf(key: string, { nominal, used, borrowed, lent }: Figures): Gauge {
  const resource = resourceOf(key);
  const show = (amount: bigint) => ({
    value: Number(min(amount, MAX_AMOUNT)) / (resource === "cpu" ? 1000 : 1),
    text: formatAmount(resource, amount),
  });
  const amounts = { nominal: show(nominal), used: show(used), borrowed: show(borrowed), lent: show(lent) };
  return { flavor: flavorOf(key), resource, ...amounts };
}

function sum(amounts: readonly bigint[]): bigint {
  return amounts.reduce((total, amount) => total + amount, 0n);
}
