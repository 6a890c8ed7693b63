// Package handlestore keeps named values of any size: each value in a bucket,
// and a small handle that points to it in the coordinator. With
// [Config.InlineBytes], a small value stays inside its handle.
//
// A [Store] locks the entries that it uses. Locks are shared, and go with the
// session. While any store holds one, no other store can remove the entry, so a
// process that is recovering from a value never has it deleted from under it.
//
// Its promises:
//
//  1. An entry's blob exists, whole, until the entry is marked for removal.
//     Crashes and unknown outcomes can leave spare blobs, which [Store.Collect]
//     deletes once their writer has gone.
//  2. A locked entry cannot be removed by another store. Of racing adds, exactly
//     one succeeds.
//  3. A [Version] never matches an entry that was removed and added again, and a
//     late removal or replace never touches a value that was stored since.
//  4. An unknown outcome never deletes a blob, and leaves no lock behind. Anyone
//     can repeat a removal that failed.
//  5. A lock keeps the entry, not one value of it. A reader who is overtaken gets
//     [ErrReplaced], or the inline value that it had read. Damage is
//     [ErrCorrupt], and only an explicit removal deletes a damaged entry.
//  6. [Store.GetAllAndLock] returns the names as they stood at one moment, and
//     keeps no new lock when it fails.
//  7. With guards, every write but a release checks them in the same commit.
//
// Errors that package coord has a name for keep that name: an absent entry is
// [coord.ErrNotFound], a taken name [coord.ErrExists], a stale version
// [coord.ErrBadVersion], a bad name [coord.ErrInvalid], and a failed guard
// [coord.ErrFenced].
//
// A write that fails with [coord.ErrOutcomeUnknown] can change only the value that
// its call saw, however late it reaches the server. The error's Resolve tells
// whether it did, and the store's next call that writes or locks waits for that.
package handlestore
