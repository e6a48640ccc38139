// Submitting: a few fields that write a submit description, or a description of one's own.
import { useId, useState } from "preact/hooks";
import { asRefusal, post, token } from "../api/client";
import type { Problem, Submitted } from "../api/types";
import { describe, type Fields, isListable } from "../model/description";
import { bytes, count, sum } from "../model/format";
import { Choice } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Card, Heading } from "../parts/layout";
import { Trouble } from "../parts/notices";
import { href } from "../route";
import { Store, useStore } from "../store";
import { encoded, FilePicker } from "./submit-files";

// What fits in the API's largest request, as base64.
const MOST_FILE_BYTES = 45 * 2 ** 20;

interface Draft extends Fields {
  files: File[];
  directory: string;
  mode: "fields" | "text";
  /** Null until the user edits what the fields wrote. It outlasts a return to them. */
  ownText: string | null;
}

const BLANK: Draft = {
  program: "",
  arguments: "",
  name: "",
  copies: "1",
  cpus: "1",
  memoryMib: "",
  gpus: "",
  survivesEviction: false,
  files: [],
  directory: "",
  mode: "fields",
  ownText: null,
};

// It outlasts a look at another view, but not the session.
const draft = new Store(BLANK);
token.subscribe(() => draft.set(BLANK));
const edit = (changes: Partial<Draft>) => draft.set({ ...draft.value, ...changes });

function objection({ files, mode }: Draft): Problem | null {
  const size = sum(files.map((file) => file.size));
  if (size > MOST_FILE_BYTES) {
    const cause = `The files have ${bytes(size)}, and at most ${bytes(MOST_FILE_BYTES)} can be sent`;
    return { cause, remedy: "Copy them to the submit host, and give their paths in the description", line: null };
  }
  const odd = mode === "fields" && files.find(({ name }) => !isListable(name));
  return odd
    ? {
        cause: `A submit description can't list the file "${odd.name}"`,
        remedy: "Rename it, without commas, $( or spaces at its ends",
        line: null,
      }
    : null;
}

interface FieldProps {
  name: Exclude<keyof Fields, "survivesEviction"> | "directory";
  label: string;
  hint?: string;
  /** Makes it a number. */
  least?: number;
  placeholder?: string;
  required?: boolean;
  list?: string;
}

function Field({ name, label, hint, least, ...rest }: FieldProps) {
  const id = useId();
  const shared = {
    id,
    value: useStore(draft)[name],
    "aria-describedby": hint && `${id}-hint`,
    onInput: (event: Event) => edit({ [name]: (event.target as HTMLInputElement).value }),
    ...rest,
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {least === undefined ? (
        <input type="text" autocapitalize="off" spellcheck={false} {...shared} />
      ) : (
        <input type="number" min={least} {...shared} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

function JobFields() {
  const { files, survivesEviction } = useStore(draft);
  return (
    <>
      <Field
        name="program"
        label="Program"
        hint="One of the input files, or a path on the submit host."
        list="programs"
        required
      />
      <datalist id="programs">
        {files.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Field
        name="arguments"
        label="Arguments"
        hint="Quotes keep words together. $(Process) is each copy's number, from 0."
      />
      <Field name="name" label="Name" placeholder="The program's" />
      <div class="fields">
        <Field name="copies" label="Copies" least={1} required />
        <Field name="cpus" label="Cores" least={1} required />
        <Field name="memoryMib" label="Memory, MiB" least={1} placeholder="Default" />
        <Field name="gpus" label="GPUs" least={0} placeholder="0" />
      </div>
      <label class="check">
        <input
          type="checkbox"
          checked={survivesEviction}
          onChange={() => edit({ survivesEviction: !survivesEviction })}
        />
        <span>
          Keep its progress when an owner returns
          <small>It is checkpointed, and goes on elsewhere. Otherwise it starts again.</small>
        </span>
      </label>
    </>
  );
}

function Receipt({ clusters, directory, warnings }: Submitted) {
  return (
    <>
      <div class="notice good" role="status">
        <Icon name="tick" />
        <div>
          <strong>Submitted</strong>
          {clusters.map(({ id, jobs }) => (
            <p key={id}>
              <a href={jobs === 1 ? href("jobs", `${id}.0`) : href("jobs", null, { cluster: id })}>
                {jobs === 1 ? `Job ${id}.0` : `${count(jobs, "job")} in cluster ${id}`}
              </a>
            </p>
          ))}
          <p>
            Output comes back to <code>{directory}</code>
          </p>
        </div>
      </div>
      {warnings.map((warning) => (
        <Trouble key={`${warning.line} ${warning.cause}`} problem={warning} mild />
      ))}
    </>
  );
}

export function SubmitView() {
  const current = useStore(draft);
  const [outcome, setOutcome] = useState<"sending" | Submitted | Problem | null>(null);
  const { files, mode, ownText } = current;
  const description =
    (mode === "text" ? ownText : null) ??
    describe(
      current,
      files.map(({ name }) => name),
    );
  const problem = outcome && outcome !== "sending" && "cause" in outcome ? outcome : null;

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (outcome === "sending") return;
    const objected = objection(current);
    setOutcome(objected ?? "sending");
    if (objected) return;
    try {
      const directory = current.directory.trim() || undefined;
      setOutcome(
        await post<Submitted>("jobs", { description, directory, files: await Promise.all(files.map(encoded)) }),
      );
    } catch (error) {
      setOutcome(asRefusal(error).problem);
    }
  }

  return (
    <>
      <Heading title="Submit">
        <Choice
          label="How to describe the job"
          options={[
            ["fields", "Fill in a form"],
            ["text", "Write a submit file"],
          ]}
          value={mode}
          onChange={(to) => edit({ mode: to })}
        />
      </Heading>
      <form class="columns even" onSubmit={submit}>
        <Card title="Job">
          {mode === "fields" ? (
            <JobFields />
          ) : (
            <div class="field">
              <label for="description">Submit file</label>
              <textarea
                id="description"
                rows={16}
                wrap="off"
                autocapitalize="off"
                spellcheck={false}
                required
                value={description}
                onInput={(event) => edit({ ownText: event.currentTarget.value })}
              />
            </div>
          )}
          <FilePicker files={files} onChange={(to) => edit({ files: to })} />
          <Field
            name="directory"
            label="Folder"
            placeholder="A new one in ~/gleaner-jobs"
            hint="On the submit host. The input files go there, and the output comes back to it."
          />
        </Card>
        <Card title="What will be submitted">
          <ol class="listing">
            {[...description.trimEnd().split("\n").entries()].map(([index, line]) => (
              <li key={index} class={index + 1 === problem?.line ? "faulty" : undefined}>
                {line}
              </li>
            ))}
          </ol>
          <button type="submit" class="primary" aria-disabled={outcome === "sending"}>
            {outcome === "sending" ? "Submitting…" : "Submit"}
          </button>
          {problem && <Trouble problem={problem} />}
          {outcome && outcome !== "sending" && "clusters" in outcome && <Receipt {...outcome} />}
        </Card>
      </form>
    </>
  );
}
