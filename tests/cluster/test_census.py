"""What the leader makes of the stores' reports."""

from msgspec.structs import replace

from hayrick.cluster.census import Census
from tests.cluster.test_planners import survey_of


def census_of(whole):
    census = Census()
    for disk, report in whole.reports.items():
        census.take(disk, replace(report, copies=[each[disk] for each in whole.copies.values() if disk in each]))
    return census


def test_a_survey_of_one_volume_has_only_the_stores_that_bear_on_it():
    whole = survey_of("abcdefgh", [(1, 2, 3), (6, 7, 8)])
    placement = whole.cluster.placements[100] = replace(whole.cluster.placements[100], members=(1, 2), away=(4,))
    survey = census_of(whole).survey_of(whole.cluster, 100, 5)
    assert survey.disks.keys() == {1, 2, 3, 4, 5} and survey.copies == {100: whole.copies[100]}
    assert survey.sound(placement) == whole.sound(placement) and not survey.is_awaited(4)


def test_a_survey_stays_as_it_was_taken_while_copies_change_and_go():
    whole = survey_of("abc", [(1, 2, 3), (1,)])
    before = (census := census_of(whole)).survey(whole.cluster)
    census.note(newer := replace(whole.copies[100][2], tick=9))
    census.note(whole.copies[100][2])
    census.take(3, replace(whole.reports[3], gone=[(3, 100)]))
    census.lose(1, 0)
    census.note(whole.copies[101][1])
    assert census.survey(whole.cluster).copies == {100: {2: newer}}
    assert before == whole
