import type { Gauge } from "#contract/reporting.ts";

/** How far a bar reaches: to its quota, or past it by what it borrows. */
const extentOf = ({ nominal, used, lent }: Gauge) => Math.max(nominal.value, used.value + lent.value);

/** Bars share a scale with their `peers`, so that they can be compared by eye. Their figures say all that they do. */
export function Gauges({ gauges, peers = gauges }: { gauges: Gauge[]; peers?: Gauge[] }) {
  const scaleOf = ({ flavor, resource }: Gauge) =>
    peers
      .filter((peer) => peer.flavor === flavor && peer.resource === resource)
      .reduce((longest, peer) => Math.max(longest, extentOf(peer)), 0);
  return (
    <div class="gauges">
      {gauges.map((gauge) => (
        <div class="gauge" key={`${gauge.flavor} ${gauge.resource}`}>
          <span class="resource" title={`${gauge.resource} in ${gauge.flavor}`}>
            {gauge.resource} <span class="quiet">{gauge.flavor}</span>
          </span>
          <Bar gauge={gauge} scale={scaleOf(gauge) || 1} />
          <Figures {...gauge} />
        </div>
      ))}
    </div>
  );
}

function Bar({ gauge: { nominal, used, borrowed, lent }, scale }: { gauge: Gauge; scale: number }) {
  const own = used.value - borrowed.value;
  const lengths = { used: own, lent: lent.value, free: nominal.value - own - lent.value, borrowed: borrowed.value };
  return (
    <span class="bar" aria-hidden>
      {Object.entries(lengths).map(
        ([part, length]) => length > 0 && <i key={part} class={part} style={{ width: `${(100 * length) / scale}%` }} />,
      )}
    </span>
  );
}

function Figures({ nominal, used, borrowed, lent }: Gauge) {
  return (
    <span class="figures">
      <strong>{used.text}</strong> of {nominal.text}
      {borrowed.value > 0 && <span class="quiet"> · {borrowed.text} borrowed</span>}
      {lent.value > 0 && <span class="quiet"> · {lent.text} lent</span>}
    </span>
  );
}

export function GaugeLegend() {
  return (
    <span class="legend" aria-hidden>
      {["used", "borrowed", "lent", "free"].map((part) => (
        <span key={part}>
          <i class={part} /> {part}
        </span>
      ))}
    </span>
  );
}
