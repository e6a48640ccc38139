// Turns the submit form's fields into a submit description.

export interface Fields {
  program: string;
  arguments: string;
  name: string;
  copies: string;
  cpus: string;
  memoryMib: string;
  gpus: string;
  survivesEviction: boolean;
}

/** Splits as a shell does at spaces and quotes, and writes the words in the submit language's quoted form. */
export function quotedArguments(typed: string): string {
  const words = typed.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const quoted = words.map((word) => {
    const text = word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2");
    return /^$|[\s']/.test(text) ? `'${text.replaceAll("'", "''")}'` : text;
  });
  return `"${quoted.join(" ").replaceAll('"', '""')}"`;
}

/** Whether a list in a submit description can name this file. */
export const isListable = (name: string) => !/[,\r\n]|\$\(|^\s|[\s\\]$/.test(name);

export function describe(fields: Fields, files: string[]): string {
  const program = fields.program.trim();
  const inputs = files.filter((name) => name !== program);
  const transfers = !fields.survivesEviction;
  const commands: [string, string | false][] = [
    ["universe", fields.survivesEviction && "standard"],
    ["executable", program],
    ["arguments", fields.arguments.trim() && quotedArguments(fields.arguments)],
    ["batch_name", fields.name.trim()],
    ["should_transfer_files", transfers && "YES"],
    ["transfer_input_files", transfers && inputs.join(", ")],
    ["request_cpus", fields.cpus],
    ["request_memory", fields.memoryMib && `${fields.memoryMib} MB`],
    ["request_gpus", Number(fields.gpus) > 0 && fields.gpus],
    ["output", "job.$(Cluster).$(Process).out"],
    ["error", "job.$(Cluster).$(Process).err"],
    ["log", "job.$(Cluster).log"],
  ];
  const lines = commands.flatMap(([command, value]) => (value ? [`${command} = ${value}`] : []));
  return `${lines.join("\n")}\nqueue ${fields.copies || 1}\n`;
}
