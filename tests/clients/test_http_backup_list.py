"""The list of backups."""
import pathlib
import shutil


def test_backups_are_listed_with_their_sizes_and_other_files_are_not(api):
    assert api.get("backups") == []
    monday, first = (pathlib.Path(api.post("backups", path=name)["path"]) for name in ("monday", "2031/first"))
    (monday.parent / "notes.txt").write_text("not a backup")
    (monday.parent / "empty").mkdir()
    (monday.parent / "dangling").symlink_to("absent")
    (monday.parent / "loop").symlink_to(".")
    assert api.get("backups", columns="name,path,bytes") == [
        {"name": name, "path": str(folder),
         "bytes": sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())}
        for name, folder in [("2031/first", first), ("monday", monday)]]
    assert api.get("backups", name="MON")[0]["modified_at"] == monday.stat().st_mtime_ns // 10**6
    shutil.rmtree(monday)
    assert api.names("backups") == ["2031/first"]
