import type { ScopeStatus, StatusRow } from "#api/routes/status.ts";
import { hrefOf, useAddress } from "#console/address.ts";
import type { Status, ViewProps } from "#console/client.ts";
import { sum } from "#console/lists.ts";
import { useLive } from "#console/live.ts";
import { CLUSTER, MESSAGE, OBJECT_COLUMNS, rowKey, Since, State } from "#console/ui/cells.tsx";
import { Card, Page } from "#console/ui/page.tsx";
import { Empty, Loaded, Omissions } from "#console/ui/states.tsx";
import { type Column, Table } from "#console/ui/table.tsx";
import { Timeline } from "#console/ui/timeline.tsx";
import { capitalised, counted, figure } from "#console/words.ts";
import type { Health } from "#contract/reporting.ts";
import { isWaiting } from "./queue-tree.ts";

const LATEST = 10;

export function Fleet({ client }: ViewProps) {
  const { cluster } = useAddress().params;
  const live = useLive(cluster, (signal) => client.status({ cluster }, signal));
  return (
    <Page
      title="Fleet"
      lead="Each engine on each cluster: its mode, how fresh its view is, and what fails."
      live={live}
    >
      <Loaded live={live}>
        {(status) =>
          status.scopes.length === 0 ? (
            <Empty title="No cluster is registered">
              An operator adds one with <code>tender cluster add</code>.
            </Empty>
          ) : (
            <>
              <Omissions status={status} />
              <Totals {...status} />
              <Failing rows={status.items.filter(({ health }) => health === "failing")} />
              <Errors scopes={status.scopes} />
              <Scopes scopes={status.scopes} />
              <Latest client={client} scopes={status.scopes} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function Totals({ scopes, items }: Status) {
  const { cluster } = useAddress().params;
  const count = (test: (row: StatusRow) => unknown) => items.filter(test).length;
  const totals = [
    {
      label: "Clusters",
      count: new Set(scopes.map(({ cluster }) => cluster)).size,
      detail: `${figure(scopes.filter(({ state }) => state === "running").length)} of ${counted(scopes.length, "scope")} running`,
      href: hrefOf("objects", { cluster }),
    },
    {
      label: "Waiting for quota",
      count: count((row) => row.kind === "Workload" && isWaiting(row)),
      detail: `across ${counted(
        count(({ kind }) => kind === "ClusterQueue"),
        "queue",
      )}`,
      href: hrefOf("queues", { cluster }),
    },
    {
      label: "Rollouts not settled",
      count: count(({ parts, health }) => parts && health !== "settled"),
      detail: `of ${figure(count(({ parts }) => parts))}`,
      href: hrefOf("rollouts", { cluster }),
    },
    {
      label: "Failing objects",
      count: count(({ health }) => health === "failing"),
      detail: `of ${figure(items.length)}`,
      href: hrefOf("objects", { cluster, health: "failing" }),
    },
  ];
  return (
    <div class="totals">
      {totals.map(({ label, count, detail, href }) => (
        <a class="card" key={label} href={href}>
          <span>{label}</span>
          <strong>{figure(count)}</strong>
          <span class="quiet">{detail}</span>
        </a>
      ))}
    </div>
  );
}

const BRIDGE_HEALTH: Record<ScopeStatus["bridge"], Health> = { healthy: "settled", silent: "failing", none: "waiting" };
const SCOPE_HEALTH: Record<ScopeStatus["state"], Health> = {
  running: "settled",
  listing: "moving",
  waiting: "waiting",
};

const SCOPE_COLUMNS: Column<ScopeStatus>[] = [
  { ...CLUSTER, look: "name" },
  { title: "Engine", cell: ({ engine }) => engine },
  { title: "Mode", cell: ({ mode }) => <span class={`tag ${mode}`}>{mode}</span> },
  { title: "State", cell: ({ state }) => <State health={SCOPE_HEALTH[state]} state={capitalised(state)} /> },
  { title: "Bridge", cell: ({ bridge }) => <State health={BRIDGE_HEALTH[bridge]} state={capitalised(bridge)} /> },
  { title: "Data age", look: "number", cell: ({ asOf }) => asOf && <Since time={asOf} /> },
  { title: "Open claims", look: "number", cell: ({ openClaims }) => figure(openClaims) },
  {
    title: "Errors",
    look: "number",
    cell: ({ errorCount }) => (errorCount > 0 ? <State health="failing" state={figure(errorCount)} /> : "0"),
  },
];

function Scopes({ scopes }: Pick<Status, "scopes">) {
  const isTroubled = ({ errorCount, bridge, reason }: ScopeStatus) =>
    Number(errorCount > 0 || bridge === "silent" || reason === "ListFailed");
  const rows = scopes.toSorted((a, b) => isTroubled(b) - isTroubled(a));
  return (
    <Card title="Scopes">
      <Table
        name="scopes"
        rows={rows}
        keyOf={({ scope }) => scope}
        columns={[...SCOPE_COLUMNS, scopes.some(({ message }) => message) && MESSAGE]}
        pageRows={20}
      />
    </Card>
  );
}

function Errors({ scopes }: Pick<Status, "scopes">) {
  const total = sum(scopes.map(({ errorCount }) => errorCount));
  const errors = scopes.flatMap(({ scope, errors }) => errors.map((error) => ({ scope, ...error })));
  if (errors.length === 0) return null;
  return (
    <Card title="Errors" aside={errors.length < total && `${figure(errors.length)} of ${figure(total)}`}>
      <Table
        name="errors"
        rows={errors}
        keyOf={({ scope, subject, reason }) => `${scope} ${subject} ${reason}`}
        pageRows={LATEST}
        columns={[
          { title: "Subject", look: "name", cell: ({ subject }) => subject },
          { title: "Scope", cell: ({ scope }) => scope },
          { title: "Reason", cell: ({ reason }) => <State health="failing" state={reason} /> },
          MESSAGE,
        ]}
      />
    </Card>
  );
}

function Failing({ rows }: { rows: StatusRow[] }) {
  if (rows.length === 0) return null;
  return (
    <Card title="Needs attention">
      <Table name="failing" rows={rows} keyOf={rowKey} columns={OBJECT_COLUMNS} pageRows={LATEST} />
    </Card>
  );
}

function Latest({ client, scopes }: Pick<ViewProps, "client"> & Pick<Status, "scopes">) {
  const { cluster } = useAddress().params;
  const live = useLive(cluster, (signal) => client.history({ cluster, limit: LATEST }, signal));
  return (
    <Card title="Latest decisions">
      <Loaded live={live} isSecondary>
        {(history) => (
          <Timeline history={history} clusterOf={(id) => scopes.find(({ scope }) => scope === id)?.cluster} />
        )}
      </Loaded>
    </Card>
  );
}
