// What a job has written: the end of its output streams, and the files in its folder.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { asRefusal, jobPath, request } from "../api/client";
import { useResource } from "../api/resource";
import type { Files, Job, Problem } from "../api/types";
import { bytes, capitalised, moment, number } from "../model/format";
import { Icon } from "../parts/icon";
import { type Column, Table } from "../parts/layout";
import { Empty, Loaded, Sentence, Trouble } from "../parts/notices";
import { withQuery } from "../route";

const TAIL_BYTES = 128 * 1024;
const MOST_FILES_LISTED = 500;

/** Keeps to the end as text is added, unless the reader has scrolled up. */
export function Text({ label, text, fromStart = false }: { label: string; text: string; fromStart?: boolean }) {
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(!fromStart);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  const onScroll = () => {
    if (box.current) follows.current = box.current.scrollHeight - box.current.scrollTop < box.current.clientHeight + 8;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
    <pre ref={box} class="output" role="log" aria-live="off" aria-label={label} tabIndex={0} onScroll={onScroll}>
      {text}
    </pre>
  );
}

async function readTail(response: Response) {
  return { text: await response.text(), size: Number(response.headers.get("Gleaner-Next-Offset")) };
}

export function Output({ job, stream }: { job: Job; stream: "stdout" | "stderr" }) {
  const path = withQuery(jobPath(job.id, "output"), { stream, limit: TAIL_BYTES });
  const isRunning = job.state === "running";
  const tail = useResource(path, {
    read: readTail,
    everySeconds: isRunning ? 2 : undefined,
    version: job.since + job.state,
  });
  if (tail.error?.status === 404)
    return (
      <Empty icon="prompt" title={capitalised(tail.error.problem.cause)}>
        {tail.error.problem.remedy && <Sentence text={tail.error.problem.remedy} />}
      </Empty>
    );
  return (
    <Loaded from={tail}>
      {({ text, size }) =>
        text ? (
          <>
            {size > TAIL_BYTES && (
              <p class="note">
                The last {bytes(TAIL_BYTES)} of {bytes(size)}.
              </p>
            )}
            <Text label={stream} text={text} />
          </>
        ) : (
          <Empty
            icon="prompt"
            title={job.state === "completed" ? "It wrote nothing here" : "Nothing has been written yet"}
          />
        )
      }
    </Loaded>
  );
}

async function download(path: string, name: string): Promise<void> {
  const content = await (await request(path)).blob();
  const link = document.createElement("a");
  // With this type, a job's HTML can't be opened as a page of the dashboard's origin.
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function Folder({ job }: { job: Job }) {
  const [folder, setFolder] = useState<string[]>([]);
  const [problem, setProblem] = useState<Problem | null>(null);
  const path = withQuery(jobPath(job.id, "files"), { folder: folder.join("/") });
  const listing = useResource<Files>(path, {
    everySeconds: job.state === "running" ? 5 : undefined,
    version: job.since + job.state,
  });

  function open({ name, is_folder }: Files["files"][number]): void {
    setProblem(null);
    if (is_folder) setFolder([...folder, name]);
    else
      download(jobPath(job.id, "files", ...folder, name), name).catch((error) => setProblem(asRefusal(error).problem));
  }

  const columns: Column<Files["files"][number]>[] = [
    {
      title: "Name",
      kind: "wide",
      cell: (file) => (
        <button type="button" class="link" onClick={() => open(file)}>
          <Icon name={file.is_folder ? "folder" : "file"} />
          {file.name}
        </button>
      ),
    },
    { title: "Size", kind: "figure", cell: (file) => (file.is_folder ? "–" : bytes(file.bytes)) },
    { title: "Changed", kind: "figure extra", cell: (file) => moment(file.modified) },
  ];
  return (
    <>
      {folder.length > 0 && (
        <button type="button" class="chip" onClick={() => setFolder(folder.slice(0, -1))}>
          Up from {folder.join("/")}
        </button>
      )}
      {problem && <Trouble problem={problem} />}
      <Loaded from={listing}>
        {({ files }) =>
          files.length ? (
            <>
              <Table columns={columns} rows={files.slice(0, MOST_FILES_LISTED)} keyOf={({ name }) => name} />
              {files.length > MOST_FILES_LISTED && (
                <p class="note">Only the first {number(MOST_FILES_LISTED)} are listed.</p>
              )}
            </>
          ) : (
            <Empty icon="folder" title="The folder is empty" />
          )
        }
      </Loaded>
    </>
  );
}
