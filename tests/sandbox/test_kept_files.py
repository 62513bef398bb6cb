"""What is kept of a scratch folder."""

import os

from surefoot.sandbox import kept_files


def test_only_matching_text_is_kept_and_no_link_or_pipe_is_opened(project, monkeypatch):
    for name in ("work/a.txt", "work/.env", "work/src/b.js", "work/src/deep/c.txt", "work/.git/d.txt", "out/e.txt"):
        project.write(name, name)
    work = project.folder / "work"
    (work / "link.txt").symlink_to(project.folder / "out/e.txt")
    (work / "linked").symlink_to(project.folder / "out")
    (work / "binary.txt").write_bytes(b"\xff\xd8")
    os.mkfifo(work / "pipe.txt")

    def kept(*patterns):
        return list(kept_files.text_files(work, patterns)[0])

    assert kept("*") == ["a.txt"]
    assert kept("**/*.txt") == ["a.txt", "src/deep/c.txt"]
    assert kept("src/**") == ["src/b.js", "src/deep/c.txt"]
    assert kept("**") == kept("**/*") == ["a.txt", "src/b.js", "src/deep/c.txt"]
    assert kept("./.env", "linked/*") == [".env"]
    monkeypatch.setattr(kept_files, "MOST_BYTES", 25)
    assert kept_files.text_files(work, ["**"]) == ({"a.txt": "work/a.txt", "src/b.js": "work/src/b.js"}, True)

    kept_files.copy_folder(work, copy := project.folder / "copy")
    assert (copy / "linked").is_symlink()
    assert {path.name for path in work.iterdir()} - {path.name for path in copy.iterdir()} == {"pipe.txt"}
