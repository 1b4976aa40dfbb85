// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/attribute_ops.h"
#include "fs/create_ops.h"
#include "fs/directory_ops.h"
#include "fs/entries.h"
#include "fs/file_ops.h"
#include "fs/handles.h"
#include "fs/lock_ops.h"
#include "fs/lookup_ops.h"
#include "fs/name_changes.h"
#include "fs/presenter.h"
#include "fs/question_ops.h"
#include "fs/recovery.h"
#include "fs/remove_ops.h"
#include "fs/rename_ops.h"
#include "fs/volume.h"
#include "tiers/setup.h"

namespace android::sdcardfs {

// The operations of one FUSE connection, in groups. A group is a struct of references to what it
// uses, and has no state of its own. fs/dispatch.cpp says which opcode goes where.
//
// An operation either replies to its request and succeeds, or returns the errno to reply with. Any
// thread may call one, and all may block on the lower file system.
struct FileSystem {
    // The arguments must outlive this, except `config`.
    FileSystem(Volume& volume, const sdcard_config& config, NodeTable& nodes,
               const OpenFiles& open_files, const TierParts& tier, borrowed_fd fuse_fd);

    Journal journal;
    LostNodes lost;
    const CoveredFolders& covered;

    // Steps that several groups share.
    const Presenter presenter;
    const Handles handles;
    const Entries entries;
    const NameChanges changes;

    const LookupOps lookups;
    const CreateOps creates;
    const RemoveOps removes;
    const RenameOps renames;
    const AttributeOps attributes;
    const FileOps files;
    const LockOps locks;
    const DirectoryOps directories;
    const QuestionOps questions;

    const Recovery recovery;
};

}  // namespace android::sdcardfs
