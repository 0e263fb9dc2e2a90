import type { StatusRow } from "#api/routes/status.ts";
import { byUrgency } from "#console/lists.ts";
import { counted, figure } from "#console/words.ts";
import type { Health, Part } from "#contract/reporting.ts";
import { groupBy } from "#util/group-by.ts";
import { objectHref, Since } from "./cells.tsx";
import { Icon } from "./icon.tsx";

/** The most parts of one row on a page with many rows. The row's own page shows them all. */
const MAX_TILES = 48;
/** So that the meter fills as a rollout goes on. */
const METER_ORDER: Health[] = ["settled", "moving", "failing", "waiting"];

export function Progress({ parts }: { parts: Part[] }) {
  const healths = groupBy(parts, ({ health }) => health);
  return (
    <span class="progress">
      <span class="quiet">
        {figure(healths.get("settled")?.length ?? 0)} of {figure(parts.length)} settled
      </span>
      <span class="meter" aria-hidden>
        {METER_ORDER.map((health) => {
          const count = healths.get(health)?.length;
          return count && <i key={health} class={`is-${health}`} style={{ flexGrow: count }} />;
        })}
      </span>
    </span>
  );
}

/** A row's parts by group: an add-on's clusters by placement, a Work's manifests by wave. */
export function PartGrid({ row }: { row: StatusRow }) {
  const { parts = [], hiddenParts } = row;
  const kept = new Set(parts.toSorted(byUrgency).slice(0, MAX_TILES));
  const shown = parts.filter((part) => kept.has(part));
  return (
    <div class="groups">
      {[...groupBy(shown, ({ group }) => group)].map(([group, members]) => (
        <div class="group" key={group}>
          <h4>{group}</h4>
          <ul>
            {members.map((part) => (
              <li key={part.name}>
                <Tile part={part} href={objectHref(row.cluster, part.subject ?? row)} />
              </li>
            ))}
          </ul>
        </div>
      ))}
      {parts.length > shown.length && (
        <p class="quiet">
          These are the {MAX_TILES} most urgent.{" "}
          <a href={objectHref(row.cluster, row)}>See all {figure(parts.length)}</a>
        </p>
      )}
      {hiddenParts && <p class="quiet">{counted(hiddenParts, "other")} that this token cannot see.</p>}
    </div>
  );
}

function Tile({ part: { name, state, health, since, message, drift }, href }: { part: Part; href: string }) {
  return (
    <a class={`tile is-${health}`} href={href} title={`${name}\n${message}`}>
      <Icon name={health} />
      <strong>{name}</strong>
      <span class="quiet">
        {state}
        {drift?.length ? ` · ${counted(drift.length, "field")}` : ""}
        {since && health !== "settled" && (
          <>
            {" · "}
            <Since time={since} />
          </>
        )}
      </span>
    </a>
  );
}

export function Paths({ paths = [] }: { paths?: string[] }) {
  return (
    <span class="paths">
      {paths.map((path) => (
        <code key={path}>{path}</code>
      ))}
    </span>
  );
}
