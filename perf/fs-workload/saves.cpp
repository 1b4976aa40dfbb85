// SPDX-License-Identifier: Apache-2.0

#include "saves.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>

#include <memory>

namespace android::fs_workload {

using base::ErrnoError;
using base::Error;

namespace {

using Database = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

std::string DatabasePath(const Worker& w) {
    return w.params().dir + "/game.db";
}

Result<void> Execute(const Database& database, const Worker& w, const char* sql) {
    if (sqlite3_exec(database.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK) return {};
    return Error() << DatabasePath(w) << ": " << sqlite3_errmsg(database.get());
}

Result<Database> OpenDatabase(const Worker& w) {
    sqlite3* handle = nullptr;
    const int status =
            sqlite3_open_v2(DatabasePath(w).c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
    Database database(handle, sqlite3_close);
    if (status != SQLITE_OK) return Error() << DatabasePath(w) << ": " << sqlite3_errstr(status);
    // SQLite's own defaults, which a build of the library can change.
    auto set = Execute(database, w, "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL");
    if (!set.ok()) return set.error();
    return database;
}

template <typename Operation>
Result<void> Times(Worker& w, Operation operation) {
    for (uint64_t i = 0; i < w.params().count; i++) {
        if (auto r = w.Count(operation); !r.ok()) return r;
    }
    return {};
}

}  // namespace

Result<void> SaveAtomically(Worker& w) {
    const std::string& dir = w.params().dir;
    const std::string path = dir + "/save";
    const std::string temporary = path + ".new";
    return Times(w, [&]() -> Result<void> {
        auto fd = Open(temporary, O_WRONLY | O_CREAT | O_TRUNC);
        if (!fd.ok()) return fd.error();
        if (auto r = w.Write(fd->get(), temporary, w.params().file_size); !r.ok()) return r;
        if (auto r = Sync(fd->get(), temporary); !r.ok()) return r;
        if (auto r = Close(std::move(*fd), temporary); !r.ok()) return r;
        if (rename(temporary.c_str(), path.c_str()) != 0) return ErrnoError() << "rename " << path;
        auto folder = Open(dir, O_RDONLY | O_DIRECTORY);
        if (!folder.ok()) return folder.error();
        return Sync(folder->get(), dir);
    });
}

Result<void> PrepareDatabase(Worker& w) {
    // SQLite would let only the owner write.
    if (auto r = w.CreateFile(DatabasePath(w), 0); !r.ok()) return r;
    auto database = OpenDatabase(w);
    if (!database.ok()) return database.error();
    return Execute(*database, w, "CREATE TABLE game (saves); INSERT INTO game VALUES (0)");
}

Result<void> CommitToDatabase(Worker& w) {
    auto database = OpenDatabase(w);
    if (!database.ok()) return database.error();
    return Times(w, [&] { return Execute(*database, w, "UPDATE game SET saves = saves + 1"); });
}

}  // namespace android::fs_workload
