// Package ha gives a scheduler or stream processor what it needs to survive
// failover: leaders, job graphs, checkpoints, blobs and the cleanup of finished jobs.
//
// Every process opens the same [Cluster] and offers to lead the roles that it can
// fill. The dispatcher decides which jobs exist. Each job's leader runs it, and
// saves its progress:
//
//	err := cluster.Job(id).Lead(ctx, address, func(ctx context.Context, job *ha.JobLeader) error {
//		last, err := job.Checkpoints.Latest(ctx)
//		...
//		id, err := job.NextCheckpointID(ctx)
//		...
//		return job.Checkpoints.Add(ctx, id, state)
//	})
//
// Its promises:
//
//  1. Only a leader can write, and each write checks its term in the same commit.
//     A deposed leader changes nothing: it gets [coord.ErrFenced] or
//     [coord.ErrSessionEnded], and should return.
//  2. A new leader recovers the newest checkpoint that was acknowledged, or a newer one.
//  3. Checkpoint ids only grow, across failovers too: each leader's are above those of
//     the leaders before it.
//  4. Losing a term or closing keeps all data. Only trimming, and the calls that
//     say so, delete.
//  5. A removal that was interrupted at any step can be finished, and never
//     touches a savepoint or another cluster.
//
// Absent things are [coord.ErrNotFound], refused ids [coord.ErrInvalid], and
// damage is [handlestore.ErrCorrupt].
//
// # Ways to get hurt
//
// The function that leads can run many times, and in two processes at once if one
// was paused. Keep its state inside it, recover that state at its start, and fence
// effects outside this package with the term's token.
package ha
