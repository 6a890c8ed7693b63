package holdfast_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/holdfast/holdfast"
	_ "github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/handlestore"
)

func Example() {
	ctx := context.Background()

	config, err := holdfast.LoadConfig("testdata/holdfast.yaml")
	if err != nil {
		log.Fatal(err)
	}
	backend, err := holdfast.Open(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()

	if err := saveGreeting(ctx, backend); err != nil {
		log.Print(err)
	}
	// Output: orders holds [greeting]
}

func saveGreeting(ctx context.Context, backend *holdfast.Backend) error {
	session, err := backend.Client.NewSession(ctx)
	if err != nil {
		return err
	}
	store, err := handlestore.New(session, handlestore.JSON[string](), handlestore.Config{Path: "/words", Bucket: backend.Bucket})
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err := store.AddAndLock(ctx, "greeting", "hello"); err != nil {
		return err
	}
	names, err := store.Names(ctx)
	fmt.Println(backend.ClusterID, "holds", names)
	return err
}

// A Config can be part of your own configuration, read by your own decoder.
func ExampleConfig() {
	data := []byte(`{"port": 8080, "holdfast": {"coord": "zk://app:hunter2@a:2181/myapp", "session-timeout": "30 s"}}`)

	var settings struct {
		Port     int             `json:"port" yaml:"port"`
		Holdfast holdfast.Config `json:"holdfast" yaml:"holdfast"`
	}
	if err := json.Unmarshal(data, &settings); err != nil {
		log.Fatal(err)
	}
	if err := settings.Holdfast.LoadEnv(); err != nil {
		log.Fatal(err)
	}

	fmt.Println(settings.Port, settings.Holdfast.Coord, settings.Holdfast.SessionTimeout)
	// Output: 8080 zk://app:(hidden)@a:2181/myapp 30s
}

// Fields that are set first act as defaults.
func ExampleConfig_LoadFile() {
	config := holdfast.Config{
		Coord:   holdfast.NewURL("embedded:///?dir=data/etcd"),
		Storage: holdfast.NewURL("data/blobs"),
	}
	if err := config.LoadFile("testdata/holdfast.yaml"); err != nil {
		log.Fatal(err)
	}

	fmt.Println(config.Coord)
	// Output: mem:///myapp
}
