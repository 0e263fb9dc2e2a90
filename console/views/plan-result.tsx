import type { Plan } from "#console/client.ts";
import { identityOf, sum } from "#console/lists.ts";
import { ObjectName, Since, State, spansClusters } from "#console/ui/cells.tsx";
import { Gauges } from "#console/ui/gauges.tsx";
import { Card } from "#console/ui/page.tsx";
import { Progress } from "#console/ui/parts.tsx";
import { Empty, Notice } from "#console/ui/states.tsx";
import { Table, usePage } from "#console/ui/table.tsx";
import { counted, figure } from "#console/words.ts";
import type { Row } from "#contract/reporting.ts";
import type { Applied, Effect, RowChange } from "#planner/schema.ts";

const PAGE_ROWS = 20;

export function PlanResult({ plan }: { plan: Plan }) {
  const hidden = sum(Object.values(plan.hidden));
  const omitted = plan.omitted.effects + plan.omitted.changes;
  const refused = plan.manifests.filter(({ outcome }) => outcome === "refused");
  return (
    <>
      {refused.length > 0 && (
        <Notice icon="failing">
          {counted(refused.length, "manifest")} would be refused. {refused[0]?.message}
        </Notice>
      )}
      {!plan.complete && (
        <Notice icon="failing">
          The plan is incomplete, so effects may be missing. The cause is under Not foreseen.
        </Notice>
      )}
      {hidden > 0 && (
        <Notice icon="hidden">{counted(hidden, "effect")} in namespaces that this token cannot see.</Notice>
      )}
      {omitted > 0 && <Notice icon="info">{counted(omitted, "line")} left out, to keep the answer small.</Notice>}
      <Effects {...plan} />
      {plan.changes.length > 0 && <Changes changes={plan.changes} />}
      <Manifests {...plan} />
      <Remarks title="Not foreseen" sentences={plan.unforeseen} />
      <Remarks title="Taken for granted" sentences={plan.assumptions} />
    </>
  );
}

function Effects({ effects, totals }: Plan) {
  const counts = Object.entries(totals).map(([type, count]) => (
    <span key={type} class={`tag ${type}`}>
      {figure(count)} {type}
    </span>
  ));
  return (
    <Card
      title="What would happen"
      aside={
        <span role="status" class="tags">
          {counts}
        </span>
      }
    >
      {counts.length === 0 && <Empty title="No engine would do anything differently" />}
      {effects.length > 0 && (
        <Table<Effect>
          name="effects"
          rows={effects}
          keyOf={(effect) => `${effect.step} ${effect.type} ${identityOf(effect.cluster, effect)}`}
          pageRows={PAGE_ROWS}
          columns={[
            { title: "Step", look: "number", cell: ({ step }) => step },
            { title: "Effect", cell: ({ type }) => <span class={`tag ${type}`}>{type}</span> },
            spansClusters(effects) && { title: "Cluster", cell: ({ cluster }) => cluster },
            {
              title: "Object and reason",
              look: "text",
              cell: (effect) => (
                <>
                  <p class="object">
                    <ObjectName subject={effect} withKind />{" "}
                    {effect.approximate && <span class="tag">approximate</span>}
                  </p>
                  {effect.reason}
                </>
              ),
            },
          ]}
        />
      )}
    </Card>
  );
}

function Changes({ changes }: { changes: RowChange[] }) {
  const { shown, pager } = usePage("changes", changes, PAGE_ROWS);
  return (
    <Card title="Before and after">
      {shown.map(({ cluster, before, after }) => {
        const subject = after ?? before;
        return (
          subject && (
            <article class="change" key={identityOf(cluster, subject)}>
              <h3>
                <ObjectName subject={subject} withKind /> {spansClusters(changes) && <span class="tag">{cluster}</span>}
              </h3>
              <Side label="Before" row={before} other={after} />
              <Side label="After" row={after} other={before} />
            </article>
          )
        );
      })}
      {pager}
    </Card>
  );
}

function Side({ label, row, other }: { label: string; row?: Row; other?: Row }) {
  return (
    <div class="side">
      <p>
        <span class="caption">{label}</span>
        {row ? <State {...row} /> : <span class="quiet">Does not exist</span>}
        {row?.position && <span class="quiet">place {figure(row.position)}</span>}
      </p>
      {row?.message && <p class="quiet">{row.message}</p>}
      {row?.gauges && <Gauges gauges={row.gauges} peers={[...row.gauges, ...(other?.gauges ?? [])]} />}
      {row?.parts && <Progress parts={row.parts} />}
    </div>
  );
}

function Manifests({ manifests, cluster, asOf }: Plan) {
  const outcomeOf = ({ outcome }: Applied) => (outcome === "unread" ? "no engine reads it" : outcome);
  return (
    <Card
      title="Manifests"
      aside={
        <span>
          Over {cluster}
          {asOf && (
            <>
              {" "}
              as it was <Since time={asOf} /> ago
            </>
          )}
        </span>
      }
    >
      <Table<Applied>
        name="manifests"
        rows={manifests}
        keyOf={(manifest) => identityOf(cluster, manifest)}
        pageRows={PAGE_ROWS}
        columns={[
          { title: "Object", look: "name", cell: (manifest) => <ObjectName subject={manifest} withKind /> },
          {
            title: "Outcome",
            look: "text",
            cell: (manifest) => (
              <>
                <span class={`tag ${manifest.outcome}`}>{outcomeOf(manifest)}</span> {manifest.message}
              </>
            ),
          },
        ]}
      />
    </Card>
  );
}

function Remarks({ title, sentences }: { title: string; sentences: string[] }) {
  if (sentences.length === 0) return null;
  return (
    <Card title={title}>
      <ul class="sentences">
        {sentences.map((sentence) => (
          <li key={sentence}>{sentence}</li>
        ))}
      </ul>
    </Card>
  );
}
