// Holding, releasing and removing a job or its whole cluster.
import { useRef, useState } from "preact/hooks";
import { asRefusal, jobPath, post } from "../api/client";
import type { JobDetail, Problem } from "../api/types";
import { clusterOf } from "../model/format";
import { Icon } from "../parts/icon";
import { Trouble } from "../parts/notices";

export function JobActions({ detail: { job, in_queue, attributes } }: { detail: JobDetail }) {
  const confirmation = useRef<HTMLDialogElement>(null);
  const [wholeCluster, setWholeCluster] = useState(false);
  const [problem, setProblem] = useState<Problem | null>(null);
  if (!in_queue || job.state === "removed") return null;

  async function act(action: "hold" | "release" | "remove"): Promise<void> {
    confirmation.current?.close();
    setProblem(null);
    try {
      await post(jobPath(wholeCluster ? clusterOf(job.id) : job.id, action), {});
    } catch (error) {
      setProblem(asRefusal(error).problem);
    }
  }

  const isHeld = job.state === "held";
  const subject = job.is_dag
    ? "this DAG and its jobs"
    : wholeCluster
      ? `all of cluster ${clusterOf(job.id)}`
      : `job ${job.id}`;
  return (
    <>
      <div class="tools">
        {Number(attributes.TotalSubmitProcs) > 1 && (
          <label class="check">
            <input type="checkbox" checked={wholeCluster} onChange={() => setWholeCluster(!wholeCluster)} />
            Whole cluster
          </label>
        )}
        {job.state !== "completed" && (
          <button type="button" onClick={() => act(isHeld ? "release" : "hold")}>
            <Icon name={isHeld ? "play" : "lock"} />
            {isHeld ? "Release" : "Hold"}
          </button>
        )}
        <button type="button" class="danger" onClick={() => confirmation.current?.showModal()}>
          <Icon name="cross" />
          Remove
        </button>
      </div>
      {problem && <Trouble problem={problem} />}
      <dialog ref={confirmation} aria-labelledby="removal">
        <h2 id="removal">Remove {subject}?</h2>
        <p>What is running stops, and its checkpoints are discarded. This can't be undone.</p>
        <div class="tools">
          <button type="button" onClick={() => confirmation.current?.close()}>
            Keep
          </button>
          <button type="button" class="primary danger" onClick={() => act("remove")}>
            Remove
          </button>
        </div>
      </dialog>
    </>
  );
}
