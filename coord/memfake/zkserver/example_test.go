package zkserver_test

import (
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/holdfast/holdfast/coord/memfake/zkserver"
)

func Example() {
	server, err := zkserver.Listen("127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	conn, _, err := zk.Connect([]string{server.Addr()}, 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	path, err := conn.Create("/worker-", []byte("busy"), zk.FlagEphemeralSequential, zk.WorldACL(zk.PermAll))
	if err != nil {
		panic(err)
	}
	node, _ := server.Node(path)
	fmt.Printf("%s is %s\n", node.Path, node.Data)

	if err := server.Expire(conn.SessionID()); err != nil {
		panic(err)
	}
	_, exists := server.Node(path)
	fmt.Println("after expiry it exists:", exists)
	// Output:
	// /worker-0000000000 is busy
	// after expiry it exists: false
}

func TestLostReply(t *testing.T) {
	server := zkserver.StartTest(t)
	conn, _, err := zk.Connect([]string{server.Addr()}, 10*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	server.LoseNextReply()
	_, err = conn.Create("/order", []byte("paid"), zk.FlagPersistent, zk.WorldACL(zk.PermAll))

	if _, created := server.Node("/order"); err == nil || !created {
		t.Fatalf("want an error and a node; got error %v, created %v", err, created)
	}
}
