package s3server

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

const startTimeout = 2 * time.Minute

// MinIO starts the MinIO that "make tools" installs, on an empty directory.
func MinIO(tb testing.TB) *Server {
	tb.Helper()
	require.NoError(tb, setEnv())
	home, _ := os.UserHomeDir() // Without one, the program is reported missing.
	program := filepath.Join(cmp.Or(os.Getenv("TEST_TOOLS_DIR"), filepath.Join(home, ".cache", "holdfast-tools")), "minio", "bin", "minio")
	require.FileExists(tb, program, `MinIO is not installed: run "make tools"`)
	port, err := zookeeper.FreePort()
	require.NoError(tb, err)
	dir := tb.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(tb, err)
	defer log.Close()

	process := exec.Command(program, "server", "--quiet", "--address", "127.0.0.1:"+port, filepath.Join(dir, "data"))
	process.Env = []string{
		"HOME=" + dir, "MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		"MINIO_CI_CD=1", // Lets it use the root disk, and keeps it from reserving gigabytes.
	}
	process.Stdout, process.Stderr = log, log
	dieWithParent(process)
	require.NoError(tb, process.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = process.Wait() // It only ever ends by being killed or failing.
	}()
	tb.Cleanup(func() {
		_ = process.Process.Kill() // It may have exited.
		<-exited
	})

	server := &Server{Endpoint: "http://127.0.0.1:" + port}
	if err := server.createBucket(tb, exited); err != nil {
		output, _ := os.ReadFile(log.Name())
		tb.Fatalf("MinIO did not start: %v\n%s", err, output)
	}
	return server
}

func (s *Server) createBucket(tb testing.TB, exited <-chan struct{}) error {
	deadline := time.After(startTimeout)
	client := awss3.New(s.Client().Options(), func(o *awss3.Options) { o.Retryer = aws.NopRetryer{} })
	for {
		_, err := client.CreateBucket(tb.Context(), &awss3.CreateBucketInput{Bucket: aws.String(Bucket)})
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return err
		case <-deadline:
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}
