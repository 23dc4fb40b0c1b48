import fastbayes as fb


class Processes:
    params = (0.0, 0.5)
    param_names = ("discount",)

    def time_seating(self, discount):
        fb.processes.ChineseRestaurant(2.0, discount).sample(10**6, random_state=0)

    def time_tables_distribution(self, discount):
        fb.processes.ChineseRestaurant(2.0, discount).tables_distribution(20_000)

    def time_urn(self, discount):
        fb.processes.PolyaUrn(2.0, discount=discount).sample(1000, 1000, random_state=0)

    def time_sticks(self, discount):
        fb.processes.StickBreaking(2.0, discount).sample(100, 1000, random_state=0)

    def time_buffet(self, discount):
        fb.processes.IndianBuffet(2.0, discount=discount).sample(10_000, random_state=0)
