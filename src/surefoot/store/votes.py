"""Storing blind votes, which are never overwritten, and the results of `surefoot try`."""

from surefoot.records import Run
from surefoot.records.taste import Try, Vote
from surefoot.store.store import StoreTables


class VoteStore(StoreTables):
    def add_vote(self, vote: Vote) -> None:
        """Committed before it returns."""
        row = vote.left.run, vote.right.run, self._store._encode(vote)
        self._store._write("INSERT INTO votes VALUES (?, ?, ?)", *row)

    def votes(self, run: Run) -> list[Vote]:
        """Each voter's latest vote on each pair that has a trial of this run, unless it was withdrawn."""
        query = "SELECT vote FROM votes WHERE one = ? OR other = ? ORDER BY rowid"
        latest = {(vote.pair, vote.voter): vote for vote in self._store._decoding(Vote, query, run.id, run.id)}
        return [vote for vote in latest.values() if vote.choice is not None]

    def save_try(self, tried: Try) -> None:
        """In place of what was stored of it before."""
        query = "INSERT OR REPLACE INTO tries (id, run, try) VALUES (?, ?, ?)"
        self._store._write(query, tried.id, tried.run, self._store._encode(tried))

    def tries(self, run: Run) -> list[Try]:
        tries = self._store._decoded(Try, "SELECT try FROM tries WHERE run = ?", run.id)
        return sorted(tries, key=lambda tried: tried.created)
