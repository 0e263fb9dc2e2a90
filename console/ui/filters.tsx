import { refiltered, replaceAddress, useAddress } from "#console/address.ts";
import { HEALTHS } from "#console/lists.ts";
import { capitalised, figure } from "#console/words.ts";
import type { Health } from "#contract/reporting.ts";
import { Icon } from "./icon.tsx";

function useFilter(param: string): [string, (event: { currentTarget: { value: string } }) => void] {
  const address = useAddress();
  return [
    address.params[param] ?? "",
    ({ currentTarget }) => replaceAddress(refiltered(address, { [param]: currentTarget.value })),
  ];
}

export function Search({ label }: { label: string }) {
  const [value, onInput] = useFilter("search");
  return (
    <label class="search-field">
      <Icon name="search" />
      <input type="search" aria-label={label} placeholder={label} spellcheck={false} value={value} onInput={onInput} />
    </label>
  );
}

export function Choice({ param, label, any, of }: { param: string; label: string; any: string; of: string[] }) {
  const [value, onChange] = useFilter(param);
  return (
    <select aria-label={label} value={value} onChange={onChange}>
      {[...new Set(["", ...of, value])].map((option) => (
        <option key={option} value={option}>
          {option || any}
        </option>
      ))}
    </select>
  );
}

interface Segment {
  /** None for the default. */
  value?: string;
  label: string;
  count: number;
}

export function Segments({ param, label, of }: { param: string; label: string; of: Segment[] }) {
  const address = useAddress();
  return (
    <nav class="segments" aria-label={label}>
      {of.map(({ value, label, count }) => (
        <a key={label} href={refiltered(address, { [param]: value })} aria-current={address.params[param] === value}>
          {label} <span class="quiet">{figure(count)}</span>
        </a>
      ))}
    </nav>
  );
}

export function HealthFilter({ of }: { of: readonly { health: Health }[] }) {
  const segments = HEALTHS.map((value) => ({
    value,
    label: capitalised(value),
    count: of.filter(({ health }) => health === value).length,
  }));
  return <Segments param="health" label="Health" of={[{ label: "All", count: of.length }, ...segments]} />;
}
