package zk_test

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/coord/memfake/zkserver"
)

// traps are the ways in which ZooKeeper or its Go client could break the
// driver's contract. Each runs against the fake server and the real one.
var traps = []func(*testing.T, *fixture){
	nodesReadBackAsWritten,
	emptyDataIsNeverNull,
	refusalsNameTheirOp,
	versionsNeverWrapIntoAMatch,
	oversizedRequestsAreNotSent,
	largeRepliesArrive,
	concurrentCallsGetTheirOwnReplies,
	mergedReadsAnswerAsSingleOnesDo,
	lostReplyIsUnknownAndNotResent,
	cancelledCallsSayWhetherTheyWereSent,

	expiredSessionIsNeverRenewed,
	sessionSurvivesReconnects,
	timeoutIsTheGrantedOne,
	silentConnectionIsReplaced,
	silentServerIsPassedOver,
	reconnectsArePaced,
	namesAreResolvedAgain,
	closeDeletesEphemerals,
	closeReconnectsToEndTheSession,
	closeOutlastsALateReconnect,
	closeHonoursItsContext,
	connectionChangesAreLogged,

	watchFollowsANode,
	watchFollowsChildrenOfAnAbsentNode,
	watchCoversAnOutage,
	aWaitersWatchTakesOneRequest,
	watchersShareOneRequest,
	cancelledWatchesLeaveTheServer,
	aChangeCostsOneListing,
	aWatchNeverMakesAListingStale,
	watchEndsWithItsSession,

	aclsDecideWhoMayReadAndWrite,
	deniedReceiptIsExplained,
	nodesUnderAReadOnlyParentCanBeUsed,
	credentialsSurviveReconnects,
}

func TestTraps(t *testing.T) { runTraps(t, zkserver.StartTest(t).Addr()) }

func runTraps(t *testing.T, addr string) {
	for _, trap := range traps {
		name := runtime.FuncForPC(reflect.ValueOf(trap).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			t.Parallel()
			trap(t, newFixture(t, addr))
		})
	}
}
