// The files that go with a submission.
import { useState } from "preact/hooks";
import { bytes } from "../model/format";
import { Icon } from "../parts/icon";

/** As the API takes it. Scripts and compiled programs are made executable, since a browser is not told a file's mode. */
export async function encoded(file: File) {
  const address = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () =>
      reject(new Error(`${file.name} can't be read: it may be a folder, or have changed. Add it again`));
    reader.readAsDataURL(file);
  });
  const start = await file.slice(0, 4).text();
  const base64 = file.size ? address.slice(address.lastIndexOf(",") + 1) : "";
  return { name: file.name, base64, executable: start.startsWith("#!") || start === "\x7fELF" };
}

export function FilePicker({ files, onChange }: { files: File[]; onChange: (files: File[]) => void }) {
  const [isHovered, setHovered] = useState(false);
  function add(input: HTMLInputElement): void {
    const added = [...(input.files ?? [])];
    onChange([...files.filter((file) => !added.some(({ name }) => name === file.name)), ...added]);
    input.value = "";
  }
  return (
    <div class="field">
      <label class={isHovered ? "drop hovered" : "drop"}>
        <Icon name="file" />
        <span>
          <b>Add input files</b>, or drop them here
        </span>
        <input
          type="file"
          multiple
          onChange={(event) => add(event.currentTarget)}
          onDragEnter={() => setHovered(true)}
          onDragLeave={() => setHovered(false)}
          onDrop={() => setHovered(false)}
        />
      </label>
      {files.length > 0 && (
        <ul class="chips" aria-label="Input files">
          {files.map((file) => (
            <li key={file.name}>
              <button
                type="button"
                class="chip"
                aria-label={`Leave out ${file.name}`}
                onClick={() => onChange(files.filter((each) => each !== file))}
              >
                <span>{file.name}</span> <span class="muted">{bytes(file.size)}</span>
                <Icon name="cross" />
              </button>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
