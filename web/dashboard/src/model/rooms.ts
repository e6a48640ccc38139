// Arranges workstations by their names, which usually say where they stand: lab2-07 and lab2-08 share a room.

const byName = new Intl.Collator(undefined, { numeric: true });

export const shortName = (name: string) => (/^[\d.]+$/.test(name) ? name : name.replace(/\..*/, ""));

/** Machines that are alone in their room come last, together, in a room with no name. */
export function roomsOf<T extends { name: string }>(machines: T[]): { name: string; machines: T[] }[] {
  const rooms = new Map<string, T[]>();
  for (const machine of [...machines].sort((a, b) => byName.compare(a.name, b.name))) {
    const stem = shortName(machine.name).replace(/[-_.]?\d+$/, "");
    const room = rooms.get(stem) ?? [];
    room.push(machine);
    rooms.set(stem, room);
  }
  const all = [...rooms].map(([name, members]) => ({ name, machines: members }));
  const isShared = (room: (typeof all)[number]) => room.name !== "" && room.machines.length > 1;
  const alone = all.filter((room) => !isShared(room)).flatMap((room) => room.machines);
  return [...all.filter(isShared), ...(alone.length ? [{ name: "", machines: alone }] : [])];
}
