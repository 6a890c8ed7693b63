package conformance

import (
	"context"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
)

func sessionOutlivesItsContext(w *world) {
	p := w.newProcess(coord.WithSessionTimeout(shortTimeout))
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	session, err := p.client.NewSession(ctx)
	require.NoError(w, err)
	_, err = session.Commit(ctx, coord.CreateEphemeral("/leader", nil))
	require.NoError(w, err)
	cancel()

	w.sleep(3 * session.Timeout())
	require.NoError(w, session.Err())
	require.True(w, w.node("/leader").Exists)
	w.commit(session, coord.Guard("/leader"), coord.Create("/work", nil))
}
