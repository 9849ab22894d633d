"""The addressed oracle: did the developer go on to change the code as a finding asked?"""
