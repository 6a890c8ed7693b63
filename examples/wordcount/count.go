package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/ha"
)

const (
	checkpointInterval = 250 * time.Millisecond
	byteOrderMark      = "\uFEFF"
)

// progress is a checkpoint's state. The offset and the counts are saved together,
// so no line is counted twice or missed.
type progress struct {
	Offset int64
	Counts map[string]int
}

// count runs once in each term, and starts where the last leader's checkpoint ends.
func count(ctx context.Context, job *ha.JobLeader, file *os.File, delay time.Duration) (table []byte, _ error) {
	state, err := load(ctx, job)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(state.Offset, io.SeekStart); err != nil {
		return nil, err
	}
	log.Printf("leading, from byte %d", state.Offset)

	lines, saved := bufio.NewReader(file), time.Now()
	for ctx.Err() == nil {
		line, err := lines.ReadString('\n')
		state.add(line)
		if errors.Is(err, io.EOF) {
			return state.table(), nil
		}
		if err == nil && time.Since(saved) >= checkpointInterval {
			err, saved = save(ctx, job, state), time.Now()
		}
		if err != nil {
			return nil, err
		}
		time.Sleep(delay)
	}
	return nil, ctx.Err()
}

func load(ctx context.Context, job *ha.JobLeader) (*progress, error) {
	state := &progress{Counts: map[string]int{}}
	last, err := job.Checkpoints.Latest(ctx)
	if err != nil || last.ID == 0 {
		return state, err
	}
	return state, gob.NewDecoder(bytes.NewReader(last.State)).Decode(state)
}

func save(ctx context.Context, job *ha.JobLeader, state *progress) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(state); err != nil {
		return err
	}
	id, err := job.NextCheckpointID(ctx)
	if err != nil {
		return err
	}
	return job.Checkpoints.Add(ctx, id, encoded.Bytes())
}

// add counts a line's words, which are separated by white space.
func (p *progress) add(line string) {
	p.Offset += int64(len(line))
	for word := range strings.FieldsSeq(strings.TrimPrefix(line, byteOrderMark)) {
		p.Counts[strings.Clone(word)]++ // A clone does not keep its whole line in memory.
	}
}

func (p *progress) table() (table []byte) {
	for _, word := range slices.Sorted(maps.Keys(p.Counts)) {
		table = fmt.Appendf(table, "%s\t%d\n", word, p.Counts[word])
	}
	return table
}
